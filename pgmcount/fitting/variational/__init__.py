"""Mixtures with `states: inf`, by mean-field variational inference on the stick.

The rows may use only the first K states, while the later breaks keep their prior. So the bound is one on the evidence
of the infinite mixture itself, whatever K is, and sticks of different lengths can be compared by it.
"""
