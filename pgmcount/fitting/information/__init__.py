"""Standard errors, from the observed information. docs/methods.md has the method."""
