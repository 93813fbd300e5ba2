"""Finding the closest network with fewer parameters."""
