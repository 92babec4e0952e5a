"""`Options` and its groups. They are kept and merged, and change no element: each stage tunes itself."""

from __future__ import annotations

import copy
import enum
from typing import Any, ClassVar, Self

from oprack.pack import export
from oprack.pack.tracking import Trackable


@export("data.experimental.AutoShardPolicy")
class AutoShardPolicy(enum.IntEnum):
    """How a distribution strategy may split a dataset among workers."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


@export("data.experimental.ExternalStatePolicy")
class ExternalStatePolicy(enum.Enum):
    """What saving an iterator should do about state outside it, such as variables. Here it is always left out."""

    WARN = 0
    IGNORE = 1
    FAIL = 2


class _Group(Trackable):
    """Named settings, each None until it is set. A misspelt name or a wrong type is refused."""

    _settings: ClassVar[dict[str, type]] = {}
    _defaults: ClassVar[dict[str, object]] = {}
    _aliases: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        groups = {name: kind() for name, kind in self._settings.items() if issubclass(kind, _Group)}
        vars(self).update(_values=groups, _is_frozen=False)

    def __getattr__(self, name: str) -> Any:
        name = self._aliases.get(name, name)
        if name not in self._settings:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        return self._values.get(name, self._defaults.get(name))

    def __setattr__(self, name: str, value: object) -> None:
        getattr(self, name)
        name = self._aliases.get(name, name)
        if self._is_frozen:
            raise ValueError("a dataset's options cannot change; make new ones, and pass them to with_options")
        if not isinstance(value, self._settings[name]):
            raise TypeError(f"the option {name} takes {self._settings[name].__name__}, not {value!r}")
        self._values[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._settings, *self._aliases]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, n) == getattr(other, n) for n in self._settings)

    def _merged(self, other: Self, frozen: bool = False) -> Self:
        merged = type(self)()
        for name, value in (self._values | other._values).items():
            is_group = isinstance(value, _Group)
            merged._values[name] = self._values[name]._merged(value, frozen) if is_group else copy.copy(value)
        vars(merged)["_is_frozen"] = frozen
        return merged


@export("data.ThreadingOptions")
@export("data.experimental.ThreadingOptions")
class ThreadingOptions(_Group):
    """Options for a pipeline's threads. Each parallel stage has as many as its `num_parallel_calls`, whatever these."""

    _settings: ClassVar = {"max_intra_op_parallelism": int, "private_threadpool_size": int}


@export("data.experimental.OptimizationOptions")
class OptimizationOptions(_Group):
    """Switches for rewrites of a pipeline, none of which changes its elements."""

    _settings: ClassVar = dict.fromkeys(
        (
            "apply_default_optimizations", "filter_fusion", "filter_parallelization", "inject_prefetch",
            "map_and_batch_fusion", "map_and_filter_fusion", "map_fusion", "map_parallelization", "noop_elimination",
            "parallel_batch", "seq_interleave_prefetch", "shuffle_and_repeat_fusion",
        ),
        bool,
    )  # fmt: skip


class _DistributeOptions(_Group):
    _settings: ClassVar = {"auto_shard_policy": AutoShardPolicy, "num_devices": int}
    _defaults: ClassVar = {"auto_shard_policy": AutoShardPolicy.AUTO}


class _AutotuneOptions(_Group):
    _settings: ClassVar = {
        **dict.fromkeys(("cpu_budget", "ram_budget", "initial_parallelism", "min_parallelism"), int),
        "enabled": bool,
        "autotune_algorithm": object,
    }


class _ServiceOptions(_Group):
    _settings: ClassVar = {"pinned": bool}


@export("data.Options")
class Options(_Group):
    """Settings for `Dataset.with_options`. None of them changes a dataset's elements or their order."""

    _settings: ClassVar = {
        "autotune": _AutotuneOptions,
        "dataset_name": str,
        "deterministic": bool,
        "experimental_distribute": _DistributeOptions,
        "experimental_external_state_policy": ExternalStatePolicy,
        "experimental_optimization": OptimizationOptions,
        "experimental_service": _ServiceOptions,
        "experimental_slack": bool,
        "experimental_symbolic_checkpoint": bool,
        "experimental_warm_start": bool,
        "framework_type": list,
        "threading": ThreadingOptions,
    }
    _aliases: ClassVar = {"experimental_deterministic": "deterministic", "experimental_threading": "threading"}

    def merge(self, options: Options) -> Options:
        """Return new options with these settings, and over them those of `options`."""
        if not isinstance(options, Options):
            raise TypeError(f"expected data.Options, not {options!r}")
        return self._merged(options)
