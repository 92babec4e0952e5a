"""The functions of `oprack.linalg`."""
