"""The namespace `test`."""
