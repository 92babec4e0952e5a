"""Native kernels for AVX-512, AVX2, NEON and any other CPU. csrc/kernels.def lists them."""

from oprack.pack import load_library

KERNELS = load_library(__file__, "kernels")
