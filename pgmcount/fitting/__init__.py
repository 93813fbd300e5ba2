"""Estimating the parameters of a network from data."""
