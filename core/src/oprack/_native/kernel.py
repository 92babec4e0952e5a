"""Kernels written in C."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from itertools import count
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

from oprack._dispatch.interceptors import private_call_listeners
from oprack._native.host import failure, ffi, lib, text
from oprack._native.marshal import TYPE_CODES, Structs
from oprack._native.runners import make_runner, takes_addresses
from oprack._registry.kernel import CPU, DeclinedError, Kernel
from oprack._values.dtypes import DType, resource

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan
    from oprack._native.audit import Audit, Auditor

_DECLINED = -1
_MAY_ALIAS, _DEFINITION, _MAY_DECLINE = 1, 4, 64

_site_numbers: dict[Hashable, int] = {}  # Not addresses, which a later graph could get again.
_serials = count(1)


class NativeKernel(Kernel):
    language = "C"

    def __init__(self, row: Any, abi_version: int) -> None:
        super().__init__(text(row.op), text(row.types), text(row.features), text(row.device) or CPU, row.priority)
        self._row = row
        self._abi_version = abi_version
        self.may_alias = bool(row.flags & _MAY_ALIAS)
        self._may_decline = bool(row.flags & _MAY_DECLINE)
        self._is_definition = bool(row.flags & _DEFINITION)

    @property
    def _is_built(self) -> bool:
        return bool(self._row.run)

    def prepare(self, plan: Plan) -> Callable[..., Any]:
        return self._prepare(plan, None)

    def audited(self, plan: Plan, auditor: Auditor) -> Callable[..., Any]:
        """Prepare a plan for which the auditor does some of the host's work."""
        from oprack._native.audit import Audit

        return self._prepare(plan, Audit(auditor))

    def _prepare(self, plan: Plan, audit: Audit | None) -> Callable[..., Any]:
        if dtype := self._unknown_type(plan):
            raise DeclinedError(f"{dtype} tensors are for Python kernels only")
        native = NativePlan(self, plan, [spec and spec.shape for spec in plan.output_specs], audit=audit)
        status = lib.host_prepare(native._pointer)
        if status == _DECLINED:
            raise DeclinedError(text(lib.host_message()))
        if status:
            raise failure(status)
        run: Any = make_runner(plan, native)
        if self.op.startswith("_"):
            run = _reporting(run, plan.input_specs, plan.output_specs, self, plan.op)
        run.native = native
        return run

    def _unknown_type(self, plan: Plan) -> DType | None:
        """Return a type of the call that this kernel cannot be given."""
        for dtype in (*plan.input_dtypes, *plan.output_dtypes):
            if dtype not in TYPE_CODES:
                return dtype
            # A kernel for any `T` would copy a handle as if it were a number.
            if dtype is resource and (self._abi_version < 2 or _has_resource_as_attr(plan)):
                return dtype
        return None


def _reporting(run: Callable[..., object], *description: object) -> Callable[..., object]:
    def reporting(*inputs: object) -> object:
        start, outputs = perf_counter_ns(), run(*inputs)
        for listener in private_call_listeners:
            listener(start, perf_counter_ns(), *description)
        return outputs

    return reporting


def _has_resource_as_attr(plan: Plan) -> bool:
    signature = plan.op.signature
    types = [plan.attrs[a.type] for a in (*signature.inputs, *signature.outputs) if isinstance(a.type, str)]
    return any(each is resource or (isinstance(each, tuple) and resource in each) for each in types)


class NativePlan:
    """A `host_plan`, with the memory and the constants that it points to."""

    def __init__(
        self, kernel: NativeKernel, plan: Plan, output_shapes: list[Any], input_shapes: Any = None, audit: Any = None
    ) -> None:
        self.kernel = kernel
        self.takes_addresses = takes_addresses(plan) and not kernel._may_decline
        structs = Structs()
        input_shapes = input_shapes or [spec.shape for spec in plan.input_specs]
        tensors = list(map(structs.tensor, plan.input_dtypes, input_shapes, plan.values))
        tensors += map(structs.tensor, plan.output_dtypes, output_shapes)
        site = {} if plan.site is None else {"_site": _site_numbers.setdefault(plan.site, next(_serials))}
        attrs = structs.attrs(plan.op.signature, plan.attrs, plan.derived | site)
        fields = kernel._row, len(plan.input_specs), len(output_shapes), structs.new("oprack_tensor[]", tensors)
        # A destructor written in Python would swallow a Ctrl-C. This one holds all that `destroy` may read.
        release = partial(lib.host_release)
        vars(release).update(structs=structs, row=kernel._row, audit=audit)
        pointer = ffi.new("host_plan *", (*fields, len(attrs), attrs, audit.pointer if audit else ffi.NULL))
        self._pointer = ffi.gc(pointer, release)

    @property
    def scratch_sizes(self) -> tuple[int, int]:
        """The bytes that it reserved: for the call, and for each worker."""
        return self._pointer.shared_scratch, self._pointer.worker_scratch

    def run_on(self, arrays: list[Any]) -> None:
        """Run on the caller's memory, as a checker does: a numeric array for each input, then for each output."""
        if status := lib.host_run(self._pointer, [ffi.from_buffer(array) for array in arrays]):
            if status == _DECLINED and self.kernel._may_decline:
                raise DeclinedError("it leaves these values to the next kernel")
            raise failure(status, f"{self.kernel.op}: ")
