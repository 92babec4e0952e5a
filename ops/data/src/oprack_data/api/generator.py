"""The functions with which `GeneratorDataset` walks a Python generator."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, errors
from oprack.pack import box, structure
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import adopt, array_of
from oprack.pack.structure import TensorSpec, TypeSpec
from oprack_data.api.structure import Nest, Structure, as_leaf

_END = object()


def signature_of(output_types: Nest, output_shapes: Nest, output_signature: Nest) -> Structure:
    if (output_signature is None) == (output_types is None) or not (output_signature is None or output_shapes is None):
        raise TypeError("give either output_signature, or output_types and perhaps output_shapes")
    if output_signature is not None:
        return Structure(output_signature)
    dtypes, treedef = structure.flatten(output_types)
    shapes = (
        [None] * len(dtypes) if output_shapes is None else treedef.flatten_up_to(output_shapes, name="output_shapes")
    )
    return Structure(treedef.unflatten(map(TensorSpec, shapes, dtypes)))


class Generating:
    def __init__(self, generator: Callable[..., Iterable[Any]], gives: Structure) -> None:
        if not callable(generator):
            raise TypeError(f"generator must be a function that starts a new pass, not {generator!r}")
        self.generator, self.gives = generator, gives

    def start(self, *args: Tensor) -> Tensor:
        return adopt(box(_as_op(lambda: iter(self.generator(*[arg.numpy() for arg in args])))), oprack.variant)

    def step(self, state: Tensor) -> list[Tensor]:
        if (value := _as_op(lambda: next(array_of(state).item(), _END))) is _END:
            raise errors.OutOfRangeError("End of sequence")
        try:
            return self.gives.encode([*map(_conformed, self.gives.treedef.flatten_up_to(value), self.gives.specs)])
        except (TypeError, ValueError, errors.InvalidArgumentError) as error:
            raise_if_signal(error)
            raise errors.InvalidArgumentError(
                f"the generator gave an element that does not fit {self.gives.spec}: {error}"
            ) from None

    def finish(self, state: Tensor) -> None:
        """Dropping the state closes the generator."""


def _conformed(value: Any, spec: TypeSpec) -> Any:
    if isinstance(spec, TensorSpec):
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc" and spec.dtype.is_numeric:
            value = value.astype(spec.dtype.numpy, copy=False)
        value = as_leaf(value, spec.dtype)
    if not spec.is_compatible_with(value):
        raise TypeError(f"it has {structure.type_spec_from_value(value)} in place of {spec}")
    return value


def _as_op(call: Callable[[], Any]) -> Any:
    """Run the user's code, and raise its errors as an op's."""
    try:
        return call()
    except errors.OpError:
        raise
    except Exception as error:
        raise_if_signal(error)
        kind = errors.InvalidArgumentError if isinstance(error, TypeError | ValueError) else errors.UnknownError
        raise kind(f"the generator raised {type(error).__name__}: {error}") from error
