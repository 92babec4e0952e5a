"""Works out the shapes that Python sees while tracing, with no symbolic algebra.

Checks need whole shapes. So where sizes are unknown, each tensor has a few samples, in which they are 0, 1, large, or
large and unlike each other, and the checks run on those. A size on which the samples agree is known.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import cycle

from oprack import DType, Tensor, TensorShape, as_dtype, errors
from oprack.pack import INDICES, Ints, Trait
from oprack.pack.runtime import Call, SymbolicTensor
from oprack_graph.frontend.tensor import TracedTensor, is_constant, shape_of, variable_of
from oprack_graph.ir import Shape
from oprack_graph.shapes import MEASURES, is_known, measure, merged, shape_of_read
from oprack_graph.traits import has

# The sizes that unknown ones take in turn, in each sample. Those that differ divide one another, so reshapes work.
SIZES = ((224,), (96,), (983040,), (480, 960, 1920, 3840, 7680), (7680, 3840, 1920, 960, 480), (1,), (0,))
_LARGE = 5  # How many of them are large.
_COMPUTED = {*INDICES, as_dtype("bool")}  # Small samples of these types have values, since shapes may follow from them.
_MAX_COMPUTED = 64


class Sample(SymbolicTensor):
    def __init__(self, dtype: DType, shape: Ints) -> None:
        super().__init__()
        self._dtype, self._shape = dtype, TensorShape(shape)

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> TensorShape:
        return self._shape


def sample_of(tensor: Tensor, position: int) -> Tensor | None:
    if not isinstance(tensor, TracedTensor) or (tensor.samples is None and is_known(tensor.value.shape)):
        return (
            tensor if is_known(shape_of(tensor)) else _filled_in(tensor.dtype, shape_of(tensor), cycle(SIZES[position]))
        )
    samples = tensor.samples = list(tensor.samples or [None] * len(SIZES))
    if samples[position] is None and not is_known(tensor.value.shape):
        samples[position] = _filled_in(tensor.dtype, tensor.value.shape, tensor.tracer.sample_sizes[position])
    return tensor if samples[position] is None and is_known(tensor.value.shape) else samples[position]


def infer(call: Call, inputs: Sequence[Tensor], outputs: Sequence[TracedTensor]) -> None:
    """Check a call if that is possible yet, and give its outputs what is known of them."""
    plan = call.specialise(inputs)
    if plan is not None:
        for tensor, shape in zip(outputs, _shapes(plan, plan.output_shapes, inputs)):
            tensor.value.shape = shape
        if call.op.name in MEASURES:
            for tensor, known in zip(outputs, measure(call, [spec.shape for spec in plan.input_specs])):
                tensor.known = known
        if not any(getattr(tensor, "samples", None) for tensor in inputs):
            return
    worlds = [
        _run_sample(call, [sample_of(x, at) for x in inputs], inputs, sizes)
        for at, sizes in enumerate(outputs[0].tracer.sample_sizes if outputs else ())
    ]
    for index, tensor in enumerate(outputs):
        samples = [world[index] if world else None for world in worlds]
        if plan is None:
            tensor.value.shape = _agreed(samples)
        if not is_known(tensor.value.shape) or any(type(sample) is Tensor for sample in samples):
            tensor.samples = samples


def _shapes(call: Call, checked: Sequence[Shape], inputs: Sequence[Tensor]) -> Sequence[Shape]:
    if has(call, Trait.READS_ONLY) and (variable := variable_of(inputs[0])) is not None:
        return [shape_of_read(call, variable.declared_shape, [shape_of(tensor) for tensor in inputs])]
    return checked


def _run_sample(
    call: Call, samples: Sequence[Tensor | None], inputs: Sequence[Tensor], sizes: Iterator[int]
) -> Sequence[Tensor | None] | None:
    present = [sample for sample in samples if sample is not None]
    try:
        plan = call.specialise(present) if len(present) == len(inputs) else None
        if plan is None:
            return None
        if call.op.name in MEASURES:
            return measure(call, [spec.shape for spec in plan.input_specs])
        is_small = all(spec and spec.dtype in _COMPUTED and spec.size <= _MAX_COMPUTED for spec in plan.output_specs)
        if is_small and not call.op.stateful and all(map(is_constant, present)):
            return plan.execute([_computed(sample) for sample in present])
    except (errors.OpError, OverflowError):
        return None  # The call is not valid for these sizes.
    shapes = _shapes(plan, plan.output_shapes, present)
    return [_filled_in(dtype, shape, sizes) for dtype, shape in zip(call.output_dtypes, shapes)]


def _computed(tensor: Tensor) -> Tensor:
    if isinstance(tensor, TracedTensor):
        tensor.known_value()
    return getattr(tensor, "known", tensor)


def _filled_in(dtype: DType, shape: Shape, sizes: Iterator[int]) -> Tensor | None:
    return None if shape is None else Sample(dtype, tuple([next(sizes) if n is None else n for n in shape]))


def _agreed(samples: Sequence[Tensor | None]) -> Shape:
    shapes: list[Shape] = [tuple(sample.shape) for sample in samples if sample is not None]
    shape = reduce(merged, shapes) if shapes else None
    if shape is None:
        return None
    is_convincing = len(shapes) > 1 and any(sample is not None for sample in samples[:_LARGE])
    return tuple([size if size and is_convincing else None for size in shape])  # 0 may only mean "too small so far".
