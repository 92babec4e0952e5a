"""The namespace `oprack.summary`."""
