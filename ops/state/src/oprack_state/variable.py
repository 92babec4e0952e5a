"""`Variable`: a handle, and methods that call the ops on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, Self

import oprack
from oprack import DType, IndexedSlices, Tensor, TensorShape, raw_ops
from oprack.pack import export, slice_arguments
from oprack.pack.api import cast, sizes
from oprack.pack.runtime import BaseVariable, SymbolicTensor, unobserved, variable_accessed
from oprack.pack.staging import initializing
from oprack.pack.tracking import VARIABLE_VALUE, Trackable
from oprack_state.creators import Creatable, VariableAggregation, VariableSynchronization


def _scatter(op: str, effect: str) -> Callable[..., Variable]:
    def scatter(self: Variable, sparse_delta: IndexedSlices, use_locking: bool = False, name: Any = None) -> Variable:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be IndexedSlices, not a {type(sparse_delta).__name__}")
        updates = self._convert(sparse_delta.values)
        getattr(raw_ops, op)(resource=self.handle, indices=sparse_delta.indices, updates=updates)
        return self

    scatter.__doc__ = f"{effect} the rows that `sparse_delta` names."
    return scatter


def _scatter_nd(op: str, effect: str) -> Callable[..., Variable]:
    def scatter_nd(self: Variable, indices: Any, updates: Any, name: Any = None) -> Variable:
        getattr(raw_ops, op)(ref=self.handle, indices=indices, updates=self._convert(updates))
        return self

    scatter_nd.__doc__ = f"{effect} the elements or slices at the coordinates in the last axis of `indices`."
    return scatter_nd


@export("Variable")
class Variable(BaseVariable, Trackable, metaclass=Creatable):
    """A tensor whose value can be replaced or updated. Tapes watch it by themselves if it is `trainable`.

    `initial_value` may be a function that returns the value. A `shape` with unknown sizes lets later values differ in
    them. Updates are always atomic and return the variable itself. `synchronization` and `aggregation` are kept for
    distribution strategies; `validate_shape`, `caching_device` and `import_scope` have no effect.
    """

    synchronization = VariableSynchronization.AUTO
    aggregation = VariableAggregation.NONE
    initializer = None  # There is no op to run: a variable has its value from the start.

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        import_scope: Any = None,
        constraint: Callable[[Any], Any] | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
        experimental_enable_variable_lifting: bool = True,
    ) -> None:
        if variable_def is not None:
            raise ValueError("a Variable cannot be made from a variable_def; give it an initial_value")
        if synchronization is not None:
            self.synchronization = VariableSynchronization(synchronization)
        if aggregation is not None:
            self.aggregation = VariableAggregation(aggregation)
        if trainable is None:
            trainable = self.synchronization is not VariableSynchronization.ON_READ
        if initial_value is None:
            raise ValueError("a Variable needs an initial_value")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"constraint must be a function, not {constraint!r}")
        with initializing():  # Also inside a traced function, a variable gets its value once, and now.
            value = _initial_tensor(initial_value, dtype)
            declared = value.shape if shape is None else TensorShape(shape)
            if not declared.is_compatible_with(value.shape):
                raise ValueError(f"initial_value has shape {value.shape}, which does not fit the shape {declared}")
            name = "/".join(filter(None, [oprack.get_current_name_scope(), name or "Variable"]))
            handle = raw_ops.VarHandleOp(dtype=value.dtype, shape=declared, debug_name=name)
            raw_ops.AssignVariableOp(resource=handle, value=value)
        self._bind(handle, value.dtype, declared, name, bool(trainable), constraint)

    @classmethod
    def from_handle(
        cls, handle: Tensor, dtype: Any, shape: Any, name: str = "Variable", trainable: bool = True
    ) -> Self:
        """Wrap a handle that exists already, such as one of a loaded model."""
        variable = cls.__new__(cls)
        variable._bind(handle, oprack.as_dtype(dtype), TensorShape(shape), name, trainable, None)
        return variable

    def _bind(
        self, handle: Tensor, dtype: DType, shape: TensorShape, name: str, trainable: bool, constraint: Any
    ) -> None:
        self.handle = handle
        self._dtype = dtype
        self._shape = shape
        self.name = f"{name}:0"
        self.trainable = trainable
        self.constraint = constraint

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> TensorShape:
        return self._shape

    def as_tensor(self) -> Tensor:
        """Return the current value, which later updates leave as it is."""
        variable_accessed(self)
        return raw_ops.ReadVariableOp(resource=self.handle, dtype=self._dtype)

    read_value = read_value_no_copy = value = initialized_value = as_tensor

    def set_shape(self, shape: Any) -> None:
        """Fix sizes that were unknown. Raise `ValueError` unless the declared shape and the value both fit."""
        merged = self._shape.merge_with(shape)
        with unobserved():
            merged.assert_is_compatible_with(self.as_tensor().shape)
        self._shape = merged

    def sparse_read(self, indices: Any, name: Any = None) -> Tensor:
        """Return some rows. Their gradient is `IndexedSlices`."""
        variable_accessed(self)
        return raw_ops.ResourceGather(resource=self.handle, indices=indices, dtype=self._dtype)

    def gather_nd(self, indices: Any, name: Any = None) -> Tensor:
        """Return the elements or slices at the coordinates in the last axis of `indices`."""
        variable_accessed(self)
        return raw_ops.ResourceGatherNd(resource=self.handle, indices=indices, dtype=self._dtype)

    def is_initialized(self, name: Any = None) -> Tensor:
        """Say whether it has a value, as it does unless it was made from a bare handle."""
        return raw_ops.VarIsInitializedOp(resource=self.handle)

    def assign(self, value: Any, use_locking: Any = None, name: Any = None, read_value: bool = True) -> Self | None:
        """Replace the value."""
        value = self._convert(value)
        if not self._shape.is_compatible_with(value.shape):
            raise ValueError(f"cannot assign a value of shape {value.shape} to {self.name}, of shape {self._shape}")
        raw_ops.AssignVariableOp(resource=self.handle, value=value, validate_shape=self._shape.is_fully_defined())
        return self if read_value else None

    def assign_add(self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True) -> Self | None:
        """Add to the value."""
        raw_ops.AssignAddVariableOp(resource=self.handle, value=self._convert(delta))
        return self if read_value else None

    def assign_sub(self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True) -> Self | None:
        """Subtract from the value."""
        raw_ops.AssignSubVariableOp(resource=self.handle, value=self._convert(delta))
        return self if read_value else None

    scatter_update = _scatter("ResourceScatterUpdate", "Replace")
    scatter_add = _scatter("ResourceScatterAdd", "Add to")
    scatter_sub = _scatter("ResourceScatterSub", "Subtract from")
    scatter_mul = _scatter("ResourceScatterMul", "Multiply")
    scatter_div = _scatter("ResourceScatterDiv", "Divide")
    scatter_min = _scatter("ResourceScatterMin", "Lower")
    scatter_max = _scatter("ResourceScatterMax", "Raise")
    scatter_nd_update = _scatter_nd("ResourceScatterNdUpdate", "Replace")
    scatter_nd_add = _scatter_nd("ResourceScatterNdAdd", "Add to")
    scatter_nd_sub = _scatter_nd("ResourceScatterNdSub", "Subtract from")
    scatter_nd_min = _scatter_nd("ResourceScatterNdMin", "Lower")
    scatter_nd_max = _scatter_nd("ResourceScatterNdMax", "Raise")

    def batch_scatter_update(self, sparse_delta: IndexedSlices, use_locking: bool = False, name: Any = None) -> Self:
        """Replace `self[..., indices[..., j]]` with `values[..., j]`, where the leading axes are a batch."""
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be IndexedSlices, not a {type(sparse_delta).__name__}")
        indices = sparse_delta.indices
        *batch, _ = oprack.meshgrid(*map(oprack.range, sizes(indices, "batch_scatter_update")), indexing="ij")
        places = raw_ops.Pack(values=[*(cast(place, indices.dtype) for place in batch), indices], axis=-1)
        self.scatter_nd_update(places, sparse_delta.values)
        return self

    def load(self, value: Any, session: Any = None) -> None:
        """Replace the value, as `assign` does."""
        self.assign(value)

    def count_up_to(self, limit: int) -> Tensor:
        """Return the value and add one to it, or raise `OutOfRangeError` at the limit."""
        return raw_ops.ResourceCountUpTo(resource=self.handle, limit=limit, T=self._dtype)

    def __getitem__(self, index: Any) -> Tensor:
        """Return a part of the value, whose `assign` method replaces that part of the variable."""

        def assign(value: Any, name: Any = None) -> Variable:
            raw_ops.ResourceStridedSliceAssign(ref=self.handle, value=self._convert(value), **slice_arguments(index))
            return self

        part = self.as_tensor()[index]
        part.assign = assign
        return part

    def _refuse_augmented(self, other: Any) -> NoReturn:
        raise RuntimeError("`v += x` would rebind v to a tensor; write v.assign_add(x), v.assign(v * x) or v = v + x")

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_augmented

    def _convert(self, value: Any) -> Tensor:
        if type(value) is Tensor and value.dtype is self._dtype:
            return value
        return oprack.convert_to_tensor(value, self._dtype)

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {VARIABLE_VALUE: self}

    def _restore_from_tensors(self, restored_tensors: Any) -> None:
        self.assign(restored_tensors[VARIABLE_VALUE])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies are new variables with the current value."""
        with unobserved():
            value = self.as_tensor()
        arguments = value, self.trainable, self.name.removesuffix(":0"), self.constraint, self._shape
        return _restore, arguments, {"synchronization": self.synchronization, "aggregation": self.aggregation}

    def __repr__(self) -> str:
        with unobserved():
            value = repr(self.numpy()) if self.is_initialized() else "<uninitialised>"
        separator = "\n" if "\n" in value else ""
        return f"<oprack.Variable {self.name!r} shape={self._shape} dtype={self._dtype}, numpy={separator}{value}>"


def _restore(value: Tensor, trainable: bool, name: str, constraint: Any, shape: TensorShape) -> Variable:
    return Variable(value, trainable, name=name, constraint=constraint, shape=shape)


def _initial_tensor(initial_value: Any, dtype: Any) -> Tensor:
    value = initial_value() if callable(initial_value) else initial_value
    if isinstance(value, SymbolicTensor) and not value.device:  # One on a device has values there.
        value = raw_ops.Identity(input=value)  # Inside `initializing`, an op computes the traced tensors that it takes.
    return oprack.convert_to_tensor(value, dtype)
