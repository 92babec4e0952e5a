"""Registers the kernels in kernels.cc."""

from oprack.pack import load_library

load_library(__file__, "kernels", sources="*.[ch]*")
