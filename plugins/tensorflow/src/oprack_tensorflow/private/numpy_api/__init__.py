"""The part of `tensorflow.experimental.numpy` that published packages use: NumPy's functions, on tensors."""
