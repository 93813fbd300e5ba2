"""What people write: documents that know the place of each item, and arithmetic expressions."""
