"""`SparseTensor` and the namespace `sparse`."""
