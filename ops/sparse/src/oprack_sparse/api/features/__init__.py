"""Counting, crossing and embedding the ids in the rows of dense, ragged and sparse tensors."""
