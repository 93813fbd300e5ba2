"""Expectation-maximisation for any `Likelihood`, from several starts.

`problem` has one EM step, `ascent` repeats it from one of the `starts`, `search` chooses among those, and `order` names
the hidden states of the best.
"""
