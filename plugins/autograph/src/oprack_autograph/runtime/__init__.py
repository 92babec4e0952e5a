"""What converted code calls. On Python values it acts as Python does; on traced tensors it stages."""
