"""Ops on sparse matrices, or batches of them, that are held in variants."""
