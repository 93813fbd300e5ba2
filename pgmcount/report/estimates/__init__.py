"""A fit's estimates as tables: their `names`, their `arrangement`, their `figures`, and `tables` that fit a screen."""
