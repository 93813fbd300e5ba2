"""Fitting the named arrays of formulas, over all the nodes that use them.

`cases` gathers the data group by group. `likelihood` scores them for any values, with the gradient and the Fisher
information. `maximiser` climbs from one start, within the arrays' constraints, and `estimate` chooses the starts,
applies the priors and says what the data leave open.
"""
