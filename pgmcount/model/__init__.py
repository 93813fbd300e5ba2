"""A declaration at set sizes: its nodes as arrays, in groups that are alike, and their parameters."""
