"""The top-level functions that make, reshape and pick from tensors."""
