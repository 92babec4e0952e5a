"""Native kernels for AVX-512, AVX2, NEON and any other CPU. csrc/kernels.def lists them."""

from oprack import float16, float32
from oprack.pack import load_library
from oprack_cpu._halves import WidenedKernel

# These give an empty segment the limit of its type, which float32 would get wrong.
_NOT_WIDENED = ("UnsortedSegmentMin", "UnsortedSegmentMax")

for _op, _types in {kernel.op: kernel.types.get("T", ()) for kernel in load_library(__file__, "kernels")}.items():
    if float32 in _types and float16 not in _types and not _op.startswith("_") and _op not in _NOT_WIDENED:
        WidenedKernel(_op).register()
