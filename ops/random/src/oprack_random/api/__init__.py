"""The functions and classes of `oprack.random`."""
