"""The functions of `oprack.math` and `oprack.bitwise`, many of which are top-level names too."""
