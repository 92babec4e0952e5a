"""All that a pack needs, whether it is ours or yours. docs/packs.md is the guide."""

from oprack._dispatch.checked import Checked, require_allocatable
from oprack._dispatch.scopes import using
from oprack._native.library import load_library
from oprack._ops import cast, unbroadcast
from oprack._registry.exports import export, provide, provided, provided_names
from oprack._registry.op import Op, define, extend, together
from oprack._registry.traits import Trait
from oprack._sizes import larger, smaller
from oprack._values.dtypes import (
    ANY,
    COMPLEX,
    FLOATS,
    HALVES,
    INDICES,
    INTEGERS,
    NUMBERS,
    QUANTIZED,
    REALS,
    SIGNED,
    UNSIGNED,
    VALUES,
    TypeSet,
)
from oprack._values.spec import Spec
from oprack._values.subscripts import slice_arguments
from oprack._values.tensor import Array
from oprack.pack._checks import (
    Ints,
    broadcast_shapes,
    normalize_axes,
    normalize_axis,
    require,
    require_indices,
    require_rank,
    require_same_shape,
    scalar,
    shape_from,
)
from oprack.pack._files import check_file_access, current_file_access, decode_text, restrict_file_access
from oprack.pack._kernels import accumulator, box, conj, elementwise, wide
from oprack.pack._slices import slice_index
from oprack.pack._windows import window_extent

__all__ = [
    "ANY",
    "COMPLEX",
    "FLOATS",
    "HALVES",
    "INDICES",
    "INTEGERS",
    "NUMBERS",
    "QUANTIZED",
    "REALS",
    "SIGNED",
    "UNSIGNED",
    "VALUES",
    "Array",
    "Checked",
    "Ints",
    "Op",
    "Spec",
    "Trait",
    "TypeSet",
    "accumulator",
    "box",
    "broadcast_shapes",
    "cast",
    "check_file_access",
    "conj",
    "current_file_access",
    "decode_text",
    "define",
    "elementwise",
    "export",
    "extend",
    "larger",
    "load_library",
    "normalize_axes",
    "normalize_axis",
    "provide",
    "provided",
    "provided_names",
    "require",
    "require_allocatable",
    "require_indices",
    "require_rank",
    "require_same_shape",
    "restrict_file_access",
    "scalar",
    "shape_from",
    "slice_arguments",
    "slice_index",
    "smaller",
    "together",
    "unbroadcast",
    "using",
    "wide",
    "window_extent",
]  # fmt: skip
