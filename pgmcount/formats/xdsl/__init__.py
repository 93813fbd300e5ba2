"""The .xdsl files of GeNIe and SMILE."""
