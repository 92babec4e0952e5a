"""The functions of `oprack.signal`."""
