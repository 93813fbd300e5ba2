"""A network as it is declared: entries, plates and symbols, and the reductions that rewrite them."""
