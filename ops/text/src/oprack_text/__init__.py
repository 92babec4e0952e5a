"""Tokenizers and normalisers, under the names that TensorFlow Text saves."""
