"""Pictures of a network.

`declared` or `unrolled` turns a network into a `Scene`, `dot` writes that in Graphviz's language, and `drawing` has
the public `draw`, which runs Graphviz.
"""
