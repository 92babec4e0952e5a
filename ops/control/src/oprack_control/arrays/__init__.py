"""`TensorArray`, and the functions that loop over the rows of tensors with it."""
