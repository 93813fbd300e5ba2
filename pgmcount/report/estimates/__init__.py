"""A fit's estimates as tables: `arrangement` sorts them, `figures` rounds them, and `tables` fits them to a screen."""
