"""The picture of a fit: `picture` chooses what to draw, and each kind has a module."""
