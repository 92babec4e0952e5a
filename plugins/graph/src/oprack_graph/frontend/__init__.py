"""Turns Python functions into graphs."""
