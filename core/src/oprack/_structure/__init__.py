"""Nests of Python containers, and the specs of the tensors and composite tensors in them."""
