"""The namespace `debugging`."""
