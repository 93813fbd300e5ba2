"""Our own network file."""
