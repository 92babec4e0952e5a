"""`Optimizer`: all that optimizers share, from a list of gradients to one op for each variable."""

import inspect
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

import oprack
from oprack import DType, IndexedSlices, Tensor, raw_ops
from oprack.pack import cast, export, provided_names
from oprack.pack.runtime import BaseVariable, adopt, flatten
from oprack.pack.tracking import Trackable
from oprack_train import _gradients
from oprack_train._gradients import Pairs, Transformer, canonical

SAVED_VARIABLES = "_trainable_variables"  # Checkpoints use Keras's names, so that each restores the other's optimizers.


@export("optimizers.Optimizer")
class Optimizer(Trackable):
    """The base of the optimizers, whose keywords they all take.

    `learning_rate` is a number, or a function of the step or of nothing. `gradient_aggregator`, the clipping that
    `clipvalue`, `clipnorm` or `global_clipnorm` asks for, and then each of `gradient_transformers` map the list of
    (gradient, variable) pairs to a new one. A gradient that is `IndexedSlices` changes only its rows, in the variable
    and its slots, also under `weight_decay`. `use_ema` keeps a moving average of each whole variable.
    """

    _alternating: tuple[str, ...] = ()  # Keras makes these slots variable by variable, and others slot by slot.

    def __init__(
        self,
        learning_rate: Any,
        *,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: None = None,
        gradient_aggregator: Transformer | None = None,
        gradient_transformers: Iterable[Transformer] | None = None,
        name: str | None = None,
    ) -> None:
        if gradient_accumulation_steps is not None:
            raise NotImplementedError("gradient_accumulation_steps is not supported; add up the gradients first")
        require_between("ema_momentum", ema_momentum, 0, 1)
        require_between("ema_overwrite_frequency", ema_overwrite_frequency, 1)
        self.name = name or type(self).__name__.lower()
        self.weight_decay, self.loss_scale_factor = weight_decay, loss_scale_factor
        self.use_ema, self.ema_momentum, self.ema_overwrite_frequency = use_ema, ema_momentum, ema_overwrite_frequency
        self.gradient_aggregator = gradient_aggregator
        self.gradient_transformers = [*_clipping(clipvalue, clipnorm, global_clipnorm), *(gradient_transformers or ())]
        self.iterations = oprack.Variable(0, trainable=False, name=f"{self.name}/iteration", dtype=oprack.int64)
        self._learning_rate: Any = None
        self.learning_rate = learning_rate
        self._slots: dict[Any, dict[str, Any]] = {}  # By `variable.ref()`, then by the slot's name.
        self._built: list[Any] = []
        self._undecayed: set[Any] = set()
        self._undecayed_names: list[str] = []

    def _initial_slots(self) -> dict[str, float]:
        """Return the first value of each slot, by the name of the input that the update op takes it as."""
        raise NotImplementedError

    def _saved_slots(self) -> dict[str, str]:
        """Return, for each slot that checkpoints keep, the name of the list that Keras has it in."""
        raise NotImplementedError

    def _scalars(self, lr: Tensor) -> dict[str, Any]:
        """Return the update op's scalar inputs for this step, for variables of the type of `lr`."""
        raise NotImplementedError

    def _ops(self) -> tuple[Callable[..., None], Callable[..., None]]:
        """Return the dense update op, and the sparse one."""
        raise NotImplementedError

    @property
    def learning_rate(self) -> Any:
        """A variable that may be assigned, or the current value of the function that was given."""
        rate = self._learning_rate
        if not callable(rate):
            return rate
        rate = rate(self.iterations.value()) if self._takes_step else rate()
        return oprack.convert_to_tensor(rate, dtype_hint=oprack.float32)

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        if callable(rate) or isinstance(rate, BaseVariable):
            self._learning_rate = rate
            self._takes_step = callable(rate) and _takes_argument(rate)
        elif isinstance(self._learning_rate, BaseVariable):  # Traced functions go on reading this one.
            self._learning_rate.assign(rate)  # type: ignore[attr-defined]
        else:
            self._learning_rate = oprack.Variable(float(rate), trainable=False, name=f"{self.name}/learning_rate")

    @property
    def variables(self) -> list[Any]:
        """The optimizer's own state: the step, the learning rate unless it is a function, and the slots so far."""
        names, slots = list(self._slot_lists()), [*map(self.slots, self._optimized())]
        groups = dict.fromkeys(self._alternating if name in self._alternating else (name,) for name in names)
        return [*self._own_variables().values(), *(each[name] for group in groups for each in slots for name in group)]

    def build(self, variables: Iterable[Any]) -> None:
        """Make the slots of these variables now, and not at their first step."""
        self._built = list(variables)
        for variable in self._built:
            self.slots(variable)

    def slots(self, variable: Any) -> dict[str, Any]:
        """Return the variables that the optimizer keeps for this one, by name. They are made on first use."""
        key = variable.ref()
        if key not in self._slots:
            if not variable.shape.is_fully_defined():
                raise ValueError(f"{variable.name} needs a known shape to be optimized, not {variable.shape}")
            initial = self._initial_slots() | ({"average": 0} if self.use_ema else {})
            self._slots[key] = {name: self._new_slot(variable, name, value) for name, value in initial.items()}
            self._children_changed()
        return self._slots[key]

    def _new_slot(self, variable: Any, name: str, value: float) -> Any:
        shape, storage = tuple(variable.shape), variable.dtype.numpy
        array = np.full(shape, value, storage) if value else np.zeros(shape, storage)  # Zeros take no memory yet.
        label = f"{self.name}/{variable.name.removesuffix(':0')}_{name}"
        return oprack.Variable(adopt(array), trainable=False, name=label)

    def _optimized(self) -> list[Any]:
        """Return the variables that were given to `build`, and then the others that have slots."""
        keys = dict.fromkeys([*(variable.ref() for variable in self._built), *self._slots])
        return [key.deref() for key in keys if key in self._slots]

    def _own_variables(self) -> dict[str, Any]:
        rates = {} if callable(self._learning_rate) else {"_learning_rate": self._learning_rate}
        return {"_iterations": self.iterations, **rates}

    def _slot_lists(self) -> dict[str, str]:
        return ({"average": "_model_variables_moving_average"} if self.use_ema else {}) | self._saved_slots()

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        variables = self._optimized()
        slots = {listed: [self.slots(v)[name] for v in variables] for name, listed in self._slot_lists().items()}
        return {**self._own_variables(), SAVED_VARIABLES: variables, **slots, "_variables": self.variables}

    def _after_restore(self, slots: dict[str, Any]) -> None:
        """Adjust the slots of one variable, which Keras may have saved."""

    def minimize(self, loss: Any, var_list: Any, tape: Any = None) -> Any:
        """Take a step that lowers a loss: a function of no arguments, or a tensor that `tape` has recorded."""
        if tape is None and not callable(loss):
            raise ValueError("loss must be a function, unless the tape that recorded it is given")
        if callable(loss):
            with tape or oprack.GradientTape() as tape:
                if not callable(var_list):
                    tape.watch(var_list)
                loss = loss()
        variables = flatten(var_list() if callable(var_list) else var_list)
        seed = self.loss_scale_factor
        return self.apply_gradients(zip(tape.gradient(loss, variables, output_gradients=seed), variables))

    def scale_loss(self, loss: Tensor) -> Tensor:
        """Multiply by `loss_scale_factor`, which `apply_gradients` divides out again."""
        return loss if self.loss_scale_factor is None else loss * self.loss_scale_factor

    def apply(self, grads: Sequence[Any], trainable_variables: Sequence[Any] | None = None) -> None:
        """Take a step for the variables, which by default are those given to `build`."""
        variables = self._optimized() if trainable_variables is None else trainable_variables
        if len(grads) != len(variables):
            raise ValueError(f"there are {len(grads)} gradients for {len(variables)} variables")
        self.apply_gradients(zip(grads, variables))

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Any]]) -> Any:
        """Take a step for each (gradient, variable) pair whose gradient is not None. Returns `iterations`."""
        pairs = self._transform(_usable(list(grads_and_vars)))
        dense, sparse = self._ops()
        rate = oprack.convert_to_tensor(self.learning_rate)
        by_type: dict[DType, tuple[Tensor, dict[str, Tensor]]] = {}
        for grad, variable in pairs:
            dtype = variable.dtype
            if dtype not in by_type:
                lr = cast(rate, dtype)
                by_type[dtype] = lr, {name: _scalar(x, dtype) for name, x in self._scalars(lr).items()}
            lr, scalars = by_type[dtype]
            handles = {name: slot.handle for name, slot in self.slots(variable).items() if name != "average"}
            if self.weight_decay and self._decays(variable):
                _decay(variable, grad, lr * self.weight_decay)
            if isinstance(grad, IndexedSlices):
                sparse(var=variable.handle, grad=grad.values, indices=grad.indices, **handles, **scalars)
            else:
                dense(var=variable.handle, grad=grad, **handles, **scalars)
            if self.use_ema:
                self._update_average(variable)
            if variable.constraint is not None:
                variable.assign(variable.constraint(variable))
        return self.iterations.assign_add(_scalar(1, oprack.int64))

    def _transform(self, pairs: Pairs) -> Pairs:
        replica = self._replica(pairs)
        if pairs and self.gradient_aggregator:
            pairs = list(self.gradient_aggregator(pairs))
        elif replica:
            pairs = list(zip(replica.all_reduce("SUM", [grad for grad, _ in pairs]), (v for _, v in pairs)))
        pairs = [(canonical(grad, variable), variable) for grad, variable in pairs if grad is not None]
        if factor := self.loss_scale_factor:
            pairs = list(_gradients.each(lambda grad: grad / factor)(pairs))
        for transformer in self.gradient_transformers if pairs else ():
            pairs = [(grad, variable) for grad, variable in transformer(pairs) if grad is not None]
        for grad, variable in pairs:  # Before any variable has changed.
            _require_fit(grad, variable)
        return pairs

    def _replica(self, pairs: Pairs) -> Any:
        """Return the caller's `ReplicaContext` if a strategy has copies of the variables: each updates its own."""
        if not any(_has_copies(variable) for _, variable in pairs):
            return None
        replica = oprack.distribute.get_replica_context()
        if replica is None or replica.num_replicas_in_sync == 1:
            raise ValueError("variables that were made in a strategy's scope must take their steps inside Strategy.run")
        for _, variable in pairs:
            for each in variable, self.iterations, *self.slots(variable).values():
                if not _has_copies(each):
                    raise ValueError(f"{each.name} was made outside the strategy's scope, so replicas cannot update it")
        return replica

    def exclude_from_weight_decay(self, var_list: Iterable[Any] = (), var_names: Iterable[str] = ()) -> None:
        """Spare these variables, and those in whose names one of these regular expressions is found."""
        self._undecayed, self._undecayed_names = {variable.ref() for variable in var_list}, list(var_names)

    def _decays(self, variable: Any) -> bool:
        is_named = any(re.search(pattern, variable.name) for pattern in self._undecayed_names)
        return not is_named and variable.ref() not in self._undecayed

    def _update_average(self, variable: Any) -> None:
        average, step = self.slots(variable)["average"], self.iterations.value()
        momentum = cast(step > 0, variable.dtype) * self.ema_momentum
        average.assign(momentum * average + (1 - momentum) * variable)
        if self.ema_overwrite_frequency:
            is_due = (step + 1) % self.ema_overwrite_frequency == 0
            variable.assign(raw_ops.SelectV2(condition=is_due, t=average, e=variable))

    def finalize_variable_values(self, var_list: Iterable[Any]) -> None:
        """With `use_ema`, replace each variable that has taken a step with its moving average."""
        for variable in var_list:
            if self.use_ema and variable.ref() in self._slots:
                variable.assign(self.slots(variable)["average"])


_constant = lru_cache(maxsize=256)(oprack.constant)  # Each step asks for the same few.


def _has_copies(variable: Any) -> bool:
    return type(variable) is not oprack.Variable and isinstance(variable, _distributed_types())


@cache
def _distributed_types() -> tuple[type, ...]:
    return (oprack.distribute.DistributedValues,) if "distribute.DistributedValues" in provided_names("name") else ()


def _scalar(value: Any, dtype: DType) -> Tensor:
    return _constant(value, dtype) if type(value) in (int, float) else oprack.convert_to_tensor(value, dtype)


def require_between(name: str, value: float | None, low: float, high: float = float("inf")) -> None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"{name} must be in [{low}, {high}], not {value}")


def _clipping(clipvalue: float | None, clipnorm: float | None, global_clipnorm: float | None) -> list[Transformer]:
    clips = (_gradients.clip_by_value, _gradients.clip_by_norm, _gradients.clip_by_global_norm)
    chosen = [(clip, limit) for clip, limit in zip(clips, (clipvalue, clipnorm, global_clipnorm)) if limit is not None]
    if len(chosen) > 1 or not all(limit > 0 for _, limit in chosen):
        raise ValueError("only one of clipvalue, clipnorm and global_clipnorm may be set, and it must be positive")
    return [clip(limit) for clip, limit in chosen]


def _takes_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    return False


def _usable(pairs: Pairs) -> Pairs:
    for _, variable in pairs:
        if not isinstance(variable, BaseVariable):
            raise TypeError(f"expected (gradient, variable) pairs, but one ends in a {type(variable).__name__}")
    missing = [variable.name for grad, variable in pairs if grad is None]
    if missing and len(missing) == len(pairs):
        raise ValueError(f"none of the variables has a gradient: {missing}")
    if missing:
        warnings.warn(f"these variables have no gradient, and stay as they are: {missing}", stacklevel=3)
    return [(grad, variable) for grad, variable in pairs if grad is not None]


def _require_fit(grad: Any, variable: Any) -> None:
    is_sparse = isinstance(grad, IndexedSlices)
    shape = grad.values.shape if is_sparse else grad.shape
    if not (shape == variable.shape or shape[is_sparse:].is_compatible_with(variable.shape[is_sparse:])):
        raise ValueError(f"a gradient of shape {shape} does not fit {variable.name}, of shape {variable.shape}")


def _decay(variable: Any, grad: Any, fraction: Tensor) -> None:
    if isinstance(grad, IndexedSlices):
        variable.scatter_sub(IndexedSlices(variable.sparse_read(grad.indices) * fraction, grad.indices))
    else:
        variable.assign_sub(variable * fraction)
