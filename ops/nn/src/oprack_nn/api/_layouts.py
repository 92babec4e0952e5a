"""From the many ways to give a window's arguments to the one that the ops take."""

from typing import Any, NamedTuple, Self

import numpy as np

from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack.api import Like, known, with_shape

_FORMATS = {1: ("NWC", "NCW", "NHWC", "NCHW"), 2: ("NHWC", "NCHW", "NCHW_VECT_C"), 3: ("NDHWC", "NCDHW")}


def spatial_rank(data_format: str | None, *tensors: Tensor) -> int:
    """Count the spatial axes from the first of the tensors whose rank is known, or else from the format."""
    ranks = [x.ndim for x in tensors if x.ndim is not None] + ([len(data_format)] if data_format else [])
    if not ranks:
        raise ValueError("the number of spatial axes is unknown: give data_format, or a tensor of known rank")
    return 2 if data_format == "NCHW_VECT_C" else ranks[0] - 2


class Layout(NamedTuple):
    """The axes of a batch of sequences, images or volumes. The ops take a sequence as an image of one row."""

    rank: int  # The number of spatial axes.
    first: int  # The first of them.
    data_format: str  # As the op takes it.

    @classmethod
    def of(cls, rank: int, data_format: str | None) -> Self:
        if rank not in _FORMATS:
            raise ValueError(f"there must be 1, 2 or 3 spatial axes, besides the batch and the channels, not {rank}")
        if data_format and data_format not in _FORMATS[rank]:
            raise ValueError(
                f"data_format must be one of {_FORMATS[rank]} for {rank} spatial axes, not {data_format!r}"
            )
        channels_first = (data_format or "").startswith("NC")
        return cls(rank, 1 + channels_first, (rank > 1 and data_format) or _FORMATS[max(rank, 2)][channels_first])

    def lift(self, x: Like) -> Tensor:
        return raw_ops.ExpandDims(input=x, axis=self.first) if self.rank == 1 else convert_to_tensor(x)

    def lower(self, x: Tensor) -> Tensor:
        if x.ndim is None:  # The op takes only the rank of its format, whatever was known of its input.
            x = with_shape(x, [None] * (5 if self.data_format == "NCHW_VECT_C" else len(self.data_format)))
        return raw_ops.Squeeze(input=x, axis=[self.first]) if self.rank == 1 else x

    def _lifted(self, values: list[Any], filler: Any) -> list[Any]:
        return [*values[: self.first], filler, *values[self.first :]] if self.rank == 1 else values

    def for_every_axis(self, name: str, value: Like) -> list[Any]:
        numbers = np.ravel(1 if value is None else known(value) if isinstance(value, Tensor) else value).tolist()
        if len(numbers) not in (1, self.rank, self.rank + 2) or None in numbers:
            raise ValueError(f"{name} must be 1, {self.rank} or {self.rank + 2} constant numbers, not {value!r}")
        if len(numbers) <= self.rank:
            numbers = [1] * self.first + (numbers * self.rank)[: self.rank] + [1] * (2 - self.first)
        return self._lifted(numbers, 1)

    def attrs(self, padding: Like, **steps: Like) -> dict[str, Any]:
        attrs = {name: self.for_every_axis(name, value) for name, value in steps.items()}
        if isinstance(padding, str):
            return {**attrs, "data_format": self.data_format, "padding": padding}
        if self.rank == 3 or np.shape(padding) != (self.rank + 2, 2):
            raise ValueError(
                f"padding must be 'SAME', 'VALID' or, except for volumes, a pair for every axis; not {padding!r}"
            )
        amounts = np.ravel(self._lifted(list(padding), [0, 0])).tolist()
        return {**attrs, "data_format": self.data_format, "padding": "EXPLICIT", "explicit_paddings": amounts}
