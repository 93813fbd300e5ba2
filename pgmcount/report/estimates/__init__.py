"""A fit's estimates as tables: their `names`, `arrangement`, `figures` and `scales`, and `tables` for a screen."""
