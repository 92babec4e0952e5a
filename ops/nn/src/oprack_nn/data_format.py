"""Translating axes and per-axis values from one layout, such as NHWC, to another."""

from __future__ import annotations

import numpy as np

from oprack import int32
from oprack.pack import INDICES, Array, Checked, Spec, define, require, require_rank

SIGNATURE = "(x: T; src_format: string = 'NHWC', dst_format: string = 'NCHW') -> y: T"


def require_formats(src_format: str, dst_format: str) -> None:
    for name, letters in ("src_format", src_format), ("dst_format", dst_format):
        require(len(letters) in (4, 5), f"{name} must have 4 or 5 letters, but is {letters!r}")
    require(
        sorted(src_format) == sorted(dst_format) and len(set(src_format)) == len(src_format),
        f"src_format and dst_format must order the same distinct letters, but are {src_format!r} and {dst_format!r}",
    )


dim_map = define(
    f"DataFormatDimMap{SIGNATURE}",
    "Gives the place in dst_format of each axis of src_format.",
    T=INDICES.defaulting_to(int32),
)


@dim_map.check
def check_dim_map(x: Spec, src_format: str, dst_format: str) -> Checked:
    require_formats(src_format, dst_format)
    return Checked(x.shape, places=[dst_format.index(letter) for letter in src_format])


@dim_map.kernel
def dim_map_kernel(x: Array, places: list[int]) -> Array:
    rank = len(places)
    outside = x[(x < -rank) | (x >= rank)]
    require(not outside.size, f"x has the axes {outside[:3].tolist()}, which are not in [{-rank}, {rank})")
    return np.asarray(np.take(places, x))


vec_permute = define(
    f"DataFormatVecPermute{SIGNATURE}",
    "Reorders values or pairs, one for each axis or each spatial axis, from src_format to dst_format.",
    T=INDICES.defaulting_to(int32),
)


@vec_permute.check
def check_vec_permute(x: Spec, src_format: str, dst_format: str) -> Checked:
    require_formats(src_format, dst_format)
    require_rank("x", x, at_least=1, at_most=2)
    require(x.shape[1:] in ((), (2,)), f"x must be a vector or have 2 columns, but has shape {list(x.shape)}")
    rank = len(src_format)
    if x.shape[0] == rank - 2:
        spatial = "HW" if rank == 4 else "DHW"
        src_format, dst_format = ("".join(c for c in letters if c in spatial) for letters in (src_format, dst_format))
    require(x.shape[0] == len(src_format), f"x has {x.shape[0]} rows, but needs one for each axis or each spatial axis")
    return Checked(x.shape, order=[src_format.index(letter) for letter in dst_format])


vec_permute.kernel(lambda x, order: x[order])
