"""The E-step on sequences, for any network with a bounded lag. A long sequence is never unrolled.

`timeline` finds which steps are alike, `slices` what one step needs of those before it, `steps` cuts the data to suit,
and `likelihood` joins the steps by the forward and backward passes of `inference.chains`.
"""
