"""Our own network file.

Reading goes from the text to a `tree`, and through `reader` and `entries` to a declaration. `keys` lists what may stand
in a file, and `indices`, `states`, `parents` and `sets` read what stands under those keys. Writing goes from a network
through `writer` to a tree, and through `layout` to text.

An argument ``names`` holds what an expression may use: the network's symbols and the entry's indices.
"""
