"""Emits a `Program` as Python: one function that runs it, and one that binds it to sizes."""
