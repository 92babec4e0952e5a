"""float16 and bfloat16 on kernels that take neither: widen the inputs, run, and round the outputs once."""

from collections.abc import Callable
from functools import cache
from typing import Any

from oprack import DType, Tensor, errors, float16, float32
from oprack.pack import HALVES
from oprack.pack.runtime import Call, DeclinedError, Kernel, Plan, find_op, spec_of
from oprack_cpu import KERNELS

# These give an empty segment the limit of its type, which float32 would get wrong.
_NOT_WIDENED = ("UnsortedSegmentMin", "UnsortedSegmentMax")


class WidenedKernel(Kernel):
    language = "through float32"

    def __init__(self, op: str) -> None:
        super().__init__(op, "T=float16|bfloat16", "", "CPU", priority=50)

    def prepare(self, plan: Plan) -> Callable[..., Any]:
        narrow: DType = plan.attrs["T"]
        is_narrow = [spec.dtype in HALVES for spec in plan.input_specs]
        specs = [spec_of(float32, spec.shape) if widens else spec for spec, widens in zip(plan.input_specs, is_narrow)]
        values = [None if widens else value for value, widens in zip(plan.values, is_narrow)]
        wide = Plan(Call(plan.op, plan.attrs | {"T": float32}).placed(plan.placement), specs, values)
        if wide.kernel.provider != self.provider:
            raise DeclinedError("no float32 kernel of this pack takes the call")
        try:
            to_wide, to_narrow = _cast(narrow, float32), _cast(float32, narrow)
        except errors.NotFoundError as error:
            raise DeclinedError(str(error)) from None
        dtypes, has_one_output = plan.output_dtypes, plan.op.signature.has_one_output

        def run(*inputs: Tensor) -> Any:
            outputs = wide.execute([to_wide(x) if widens else x for x, widens in zip(inputs, is_narrow)])
            rounded = [to_narrow(y) if dtype is narrow else y for y, dtype in zip(outputs, dtypes)]
            return rounded[0] if has_one_output else rounded

        return run


@cache
def _cast(source: DType, target: DType) -> Callable[[Tensor], Tensor]:
    """Return a cast that no tape or tracer sees, since it is part of one op."""
    call = Call(find_op("Cast"), {"SrcT": source, "DstT": target, "Truncate": False})
    return lambda x: call.execute([x])[0]


for _op, _types in {kernel.op: kernel.types.get("T", ()) for kernel in KERNELS}.items():
    if float32 in _types and float16 not in _types and not _op.startswith("_") and _op not in _NOT_WIDENED:
        WidenedKernel(_op).register()
