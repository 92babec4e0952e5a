"""The Python API over this pack's ops: `RaggedTensor`, `SparseTensor` and their namespaces."""
