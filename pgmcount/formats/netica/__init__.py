"""Netica's DNET format, which is read but not written."""
