"""The Python functions and classes for control flow."""
