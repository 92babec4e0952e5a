"""Integers that are not known yet, and how checks run on them. Tracing and lowering both stand on this."""
