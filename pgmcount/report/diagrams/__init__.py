"""Pictures of a network: what to draw, how DOT says it, and Graphviz."""
