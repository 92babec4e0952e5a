"""The functions of `oprack.io` that parse."""
