"""Counting free parameters from the declaration, as formulas and as integers."""
