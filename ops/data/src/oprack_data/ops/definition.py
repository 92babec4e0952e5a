"""Defines an op that makes a dataset, from a function of its `Arguments` that returns a `Pipeline`."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import oprack
from oprack import DType, Tensor
from oprack.pack import Array, Op, TypeSet, box, check_file_access, define, provided, provided_names, require
from oprack.pack.runtime import Call, adopt
from oprack_data.runtime.functions import Function
from oprack_data.runtime.iterator import Shape
from oprack_data.runtime.pipeline import AUTOTUNE, Pipeline, Recipe, pipeline_in

# Parts of signatures.
TYPES = "output_types: list[type], output_shapes: list[shape]"
META = "metadata: bytes = ''"
INPUT = "input_dataset: variant"
CAPTURES = "other_arguments: *Targuments"
DETERMINISTIC = "deterministic: 'default' | 'true' | 'false' = 'default'"


def is_determinism_enabled() -> bool:
    return "op_determinism" in provided_names("setting") and bool(provided("setting", "op_determinism")())


class Arguments:
    """A call's inputs and attrs by name, with a checked reader for each kind."""

    def __init__(self, call: Call, inputs: Sequence[Any]) -> None:
        names = [argument.name for argument in call.op.signature.inputs]
        self._values: dict[str, Any] = {**call.attrs, **dict(zip(names, inputs))}
        self._dtypes = {name: call.input_dtypes[place] for name, place in zip(names, call.input_places)}
        self.used: list[Pipeline] = []  # The datasets that have been read.

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    @property
    def dtypes(self) -> Sequence[DType]:
        """The declared types of the elements that the op gives."""
        dtypes: Sequence[DType] = self["output_types" if "output_types" in self else "Toutput_types"]
        return dtypes

    @property
    def shapes(self) -> Sequence[Shape]:
        shapes: Sequence[Shape] = self["output_shapes"]
        return shapes

    def dataset(self, name: str = "input_dataset") -> Pipeline:
        self.used.append(pipeline_in(self[name], name))
        return self.used[-1]

    def datasets(self, name: str) -> list[Pipeline]:
        require(self[name], f"{name} must hold at least one dataset")
        found = [pipeline_in(handle, f"an item of {name}") for handle in self[name]]
        self.used += found
        return found

    def scalar(self, name: str) -> Any:
        require(not self[name].ndim, f"{name} must be a scalar, not of shape {list(self[name].shape)}")
        return self[name].item()

    def integer(self, name: str, at_least: int | None = None) -> int:
        value: int = self.scalar(name)
        require(at_least is None or value >= at_least, f"{name} must be at least {at_least}, not {value}")
        return value

    def flag(self, name: str) -> bool:
        """Read a bool input or attr, which older versions of the op lack."""
        return name in self and (self[name] if isinstance(self[name], bool) else bool(self.scalar(name)))

    def tunable(self, name: str, automatic: int | None = None, at_least: int = 1) -> int:
        """Read a size that may be AUTOTUNE, which by default is the number of threads that kernels use."""
        if self.integer(name) != AUTOTUNE:
            return self.integer(name, at_least)
        return automatic or oprack.config.threading.get_intra_op_parallelism_threads() or os.cpu_count() or 1

    @property
    def ordered(self) -> bool:
        is_sloppy = self.flag("sloppy") or self._values.get("deterministic") == "false"
        return not is_sloppy or is_determinism_enabled()

    def paths(self, name: str, write: bool = False) -> list[str]:
        require(self[name].ndim <= 1, f"{name} must be a scalar or a vector, not of shape {list(self[name].shape)}")
        paths = [os.fsdecode(path) for path in self[name].ravel().tolist()]
        for path in paths:
            check_file_access(path, write)
        return paths

    def compression(self) -> str:
        name: str = self.scalar("compression_type").decode(errors="replace") if "compression_type" in self else ""
        require(name in ("", "GZIP", "ZLIB"), f"compression_type must be '', 'GZIP' or 'ZLIB', not {name!r}")
        return name

    def tensors(self, name: str) -> list[Tensor]:
        return list(map(adopt, self[name], self._dtypes[name]))  # type: ignore[arg-type]

    def function(
        self, name: str, takes: Sequence[DType], gives: Sequence[DType] | None, captures: str = "other_arguments"
    ) -> Function:
        return Function(name, self[name], self.tensors(captures), takes, gives)


Builder = Callable[[Arguments], Pipeline]


def require_described(call: Call) -> None:
    dtypes = call.attrs.get("output_types", call.attrs.get("Toutput_types"))
    if dtypes is not None:
        shapes = call.attrs["output_shapes"]
        require(len(dtypes) == len(shapes), f"there are {len(dtypes)} output types, but {len(shapes)} output_shapes")


def dataset_op(signature: str, doc: str, stateful: bool = False, **types: TypeSet) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        op: Op = define(
            signature + " -> handle: variant", doc, stateful=stateful, view=False, broadcasts=False, **types
        )
        op.not_differentiable()

        @op.check
        def check(call: Call) -> tuple[()]:
            require_described(call)
            return ()

        @op.kernel(widen=False)
        def kernel(*inputs: Any, call: Call) -> Array:
            args = Arguments(call, inputs)
            pipeline = build(args)
            if "output_shapes" in args:
                require(
                    list(pipeline.dtypes) == list(args.dtypes),
                    f"the elements are {list(pipeline.dtypes)}, but output_types is {list(args.dtypes)}",
                )
            pipeline.inputs, pipeline.recipe = args.used, Recipe(op.name, dict(call.attrs), inputs)
            return box(pipeline)

        return build

    return register
