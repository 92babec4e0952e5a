"""AutoGraph: Python's control flow on tensors, inside traced functions."""
