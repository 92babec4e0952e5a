"""Op definitions, and the decorators that attach checks, kernels and gradients to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, overload

from oprack import _upcalls
from oprack._registry.gradient import Rule
from oprack._registry.kernel import CPU
from oprack._registry.packs import USER
from oprack._registry.registry import registry
from oprack._registry.signature import Signature
from oprack._registry.traits import Trait
from oprack._values.dtypes import DType, TypeSet

Function = TypeVar("Function", bound=Callable[..., Any])


class Extension:
    """Adds kernels and gradients to ops, by name. The decorators return their function unchanged."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = tuple(names)

    @overload
    def kernel(self, function: Function, /, **options: Any) -> Function: ...
    @overload
    def kernel(self, /, **options: Any) -> Callable[[Function], Function]: ...
    def kernel(
        self,
        function: Any = None,
        /,
        *,
        types: str = "",
        features: str = "",
        device: str = CPU,
        priority: int = 0,
        when: Callable[..., bool] | None = None,
        widen: bool = True,
        requires: str = "",
        **unknown: Any,
    ) -> Any:
        """Register a NumPy kernel. It receives the inputs, attrs and derived attrs that it names.

        `types` ("T=float32|float64"), `features` ("avx2, fma"), `device` and `when` (called like a check) limit
        where it applies. With `widen`, float16 and bfloat16 inputs arrive as float32. `requires` names the optional
        libraries that it imports ("numba"): where one is absent, the next kernel serves.
        """
        if unknown:
            raise TypeError(f"kernel() has no option {next(iter(unknown))!r}")

        def register(function: Function) -> Function:
            for name in self._names:
                _upcalls.numpy_kernel(
                    name, function, types, features, device, priority, when, widen, requires
                ).register()
            return function

        return register if function is None else register(function)

    def gradient(
        self, *inputs: str, priority: int = 0, sparse: bool = False, fill: bool = True
    ) -> Callable[[Function], Function]:
        """Register the gradient of the named inputs, or with no names, of every input tensor.

        Its first parameter is the gradient of the output, or a tuple for several outputs. With `sparse`, that may
        be `IndexedSlices`. Without `fill`, an output that no gradient reached gets None rather than zeros.
        """
        if not all(isinstance(name, str) for name in inputs):
            raise TypeError('gradient() takes the names of inputs, as in @op.gradient("x")')

        def register(function: Function) -> Function:
            for name in self._names:
                Rule(function, inputs, priority, sparse, fill)._register(name)
            return function

        return register

    def not_differentiable(self) -> None:
        """Say that no gradient flows through. Otherwise, differentiating an op that has no rule is an error."""
        for name in self._names:
            Rule(None, ())._register(name)


class Ops(Extension):
    """Ops that share a check, a kernel or a gradient, such as the versions of one op."""

    def __init__(self, ops: Iterable[Op]) -> None:
        self._ops = tuple(ops)
        super().__init__(op.name for op in self._ops)

    def check(self, function: Function, /) -> Function:
        """Register the check, which validates a call and returns the shapes of its outputs.

        It receives what it names: a `Spec` for each input, an array for each static one, and attrs.
        """
        for op in self._ops:
            op.checker = function
            op._plans.clear()
        return function

    def declare(self, *traits: Trait) -> None:
        """Record facts that let a graph do better than assume the worst."""
        for op in self._ops:
            op.traits |= frozenset(traits)

    def on_sizes(self, function: Function, /) -> Function:
        """Register a kernel for small integers that are symbolic sizes, so that a graph can follow shape arithmetic.

        It is called like a check, but with an object array for every input, unless the op is `SHAPE_ONLY`.
        """
        for op in self._ops:
            op.size_kernel = function
        return function

    def reads_like(self, function: Function, /) -> Function:
        """Register how a read of a variable is done on its value, which tells a graph the shape of the result.

        It receives the attrs. It returns the name of a stateless op, and then any inputs that this has in addition.
        """
        for op in self._ops:
            op.equivalent_read = function
        self.declare(Trait.READS_ONLY)
        return function


class Op(Ops):
    """An op's definition."""

    def __init__(self, signature: Signature, doc: str, stateful: bool, view: bool, broadcasts: bool) -> None:
        self.name = signature.name
        self.signature = signature
        self.doc = doc
        self.stateful = stateful
        self.view = view
        self._broadcasts = broadcasts
        self.checker: Callable[..., Any] | None = None
        self.traits = frozenset[Trait]()
        self.size_kernel: Callable[..., Any] | None = None
        self.equivalent_read: Callable[[Mapping[str, Any]], tuple[Any, ...]] | None = None
        self._plans: dict[Any, Any] = {}
        self._function: Callable[..., Any] | None = None  # Its `raw_ops` function, once made.
        self.provider = ""
        super().__init__([self])

    def __repr__(self) -> str:
        return f"<op {self.signature.text}>"


def define(
    signature: str,
    doc: str = "",
    /,
    *,
    stateful: bool = False,
    view: bool = False,
    broadcasts: bool = False,
    **types: TypeSet | DType,
) -> Op:
    """Define an op, which `raw_ops` then has. Keywords such as `T=FLOATS` limit its type attrs.

    `stateful`: calls are never folded, merged or reordered. `view`: the output is the first input in the check's
    shape, so no kernel is needed. `broadcasts`: each gradient is summed back to its input's shape.
    """
    op = Op(Signature(signature, types), doc, stateful, view, broadcasts)
    is_redefinition = USER in registry.providers("op", op.name)
    op.provider = registry.add("op", op.name, op).provider
    if is_redefinition:  # A notebook cell ran again, and nothing of the old op may linger.
        registry.remove_users("kernel", op.name)
        registry.remove_users("gradient", op.name)
    if view:
        op.kernel(_reshape, widen=False)
    return op


def _reshape(tensor: Any, /, output_shape: tuple[int, ...]) -> Any:
    return tensor.reshape(output_shape)


def together(*ops: Op) -> Ops:
    """Return decorators that apply to all of these ops."""
    return Ops(ops)


def extend(*names: str) -> Extension:
    """Return decorators that add kernels or gradients to other packs' ops, without loading those packs."""
    return Extension(names)
