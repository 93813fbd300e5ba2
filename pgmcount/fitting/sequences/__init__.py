"""The E-step on sequences, for any network with a bounded lag. A long sequence is never unrolled.

`timeline` finds which steps are alike, and `slices` what one needs of those before it. `steps` sorts the data to suit,
and `blocks` cuts them to fit in memory. `transfer` eliminates the slices, and `likelihood` joins the steps by the
forward and backward passes of `inference.chains`.
"""
