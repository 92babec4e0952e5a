"""The functions of `oprack.nn`."""
