"""Builds C++ ops that were written for TensorFlow."""
