"""A stream of random numbers whose state is a variable, so that functions, checkpoints and saved models carry it."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import oprack
from oprack import Tensor, as_dtype, convert_to_tensor, float32, int32, int64, raw_ops, uint64
from oprack.pack.api import DTypeLike, Like, Name, cast, common, public
from oprack.pack.distribute import current_replica
from oprack.pack.runtime import BaseVariable
from oprack.pack.tracking import AutoTrackable
from oprack_random.api._arguments import algorithm_number, as_shape, integer_bounds, scaled, spread
from oprack_random.stateless import AUTOMATIC, PHILOX, THREEFRY

NAMESPACES = "random", "random.experimental"


@public(*NAMESPACES)
class Algorithm(enum.Enum):
    """The generators of random bits. `AUTO_SELECT` means Philox."""

    PHILOX = PHILOX
    THREEFRY = THREEFRY
    AUTO_SELECT = AUTOMATIC


def _state_size(alg: Like) -> int:
    return 2 if algorithm_number(alg) == THREEFRY else 3


def _words(values: Like) -> Tensor:
    """Convert to int64, wrapping the integers that only uint64 holds."""
    if isinstance(values, Tensor | BaseVariable):
        return cast(convert_to_tensor(values), int64)
    if isinstance(values, list | tuple) and any(isinstance(value, Tensor) for value in values):
        return raw_ops.Pack(values=list(map(_words, values)))
    return convert_to_tensor(np.array(np.array(values, object) % 2**64, np.uint64).view(np.int64))


@public(*NAMESPACES)
def create_rng_state(seed: Like, alg: Like) -> Tensor:
    """Return the state for a seed: an integer of any size, lowest 64 bits first, or a vector, with zeros before it."""
    size = _state_size(alg)
    words = _words([int(seed) >> 64 * at for at in range(size)] if isinstance(seed, int | np.integer) else seed)
    words = raw_ops.Reshape(tensor=words, shape=[-1])[:size]
    return raw_ops.ConcatV2(values=[np.zeros(size, np.int64), words], axis=0)[-size:]


def _checked(state: Like, alg: Like) -> Any:
    if not state.shape.is_compatible_with([_state_size(alg)]):
        raise ValueError(f"this algorithm's state is {_state_size(alg)} integers, not a tensor of shape {state.shape}")
    return state


def _joined(key: Like, counter: Like) -> Tensor:
    return raw_ops.ConcatV2(values=[_words(counter), raw_ops.Reshape(tensor=_words(key), shape=[1])], axis=0)


@public(*NAMESPACES)
class Generator(AutoTrackable):
    """A stream of random numbers. Make one with `from_seed` or another `from_` method, or copy one with `copy_from`.

    Each draw advances `state`, which is a variable. One that is passed as `state` is shared, not copied.
    A generator that is made in a strategy's scope gives each replica a stream of its own, except in `binomial`.
    """

    def __init__(self, copy_from: Generator | None = None, state: Like = None, alg: Like = None) -> None:
        if (copy_from is None) == (state is None) or (state is None) != (alg is None):
            raise ValueError("a Generator takes either copy_from, or both state and alg")
        if copy_from is not None:
            state, alg = convert_to_tensor(copy_from.state), copy_from.algorithm
        self._alg = algorithm_number(alg)
        if not isinstance(state, BaseVariable):
            state = oprack.Variable(_words(state), trainable=False, name="StateVar")
        self._state_var = _checked(state, alg)  # Checkpoints know it by this name.
        self._is_replicated = current_replica.get().total > 1

    @classmethod
    def from_state(cls, state: Like, alg: Like) -> Self:
        """Make a generator that goes on from a state."""
        return cls(state=state, alg=alg)

    @classmethod
    def from_seed(cls, seed: Like, alg: Like = None) -> Self:
        """Make a generator from an integer or a vector of them. The default algorithm is Philox."""
        alg = PHILOX if alg is None else alg
        return cls(state=create_rng_state(seed, alg), alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Like = None) -> Self:
        """Make a generator that the operating system seeds."""
        alg = PHILOX if alg is None else alg
        return cls(state=raw_ops.NonDeterministicInts(shape=[_state_size(alg)]), alg=alg)

    @classmethod
    def from_key_counter(cls, key: Like, counter: Like, alg: Like) -> Self:
        """Make a generator from an integer that names a stream, and a vector that is a place in it."""
        return cls(state=_joined(key, counter), alg=alg)

    def reset(self, state: Like) -> None:
        """Go on from another state."""
        self._state_var.assign(_checked(_words(state), self._alg))

    def reset_from_seed(self, seed: Like) -> None:
        """Start again, as a generator made from this seed would."""
        self.reset(create_rng_state(seed, self._alg))

    def reset_from_key_counter(self, key: Like, counter: Like) -> None:
        """Start again, as a generator made from this key and counter would."""
        self.reset(_joined(key, counter))

    @property
    def state(self) -> Any:
        """The variable that holds the counter, and then the key."""
        return self._state_var

    @property
    def algorithm(self) -> int:
        """The number of the `Algorithm`."""
        return self._alg

    @property
    def key(self) -> Tensor:
        """The integer that names the stream."""
        return convert_to_tensor(self._state_var)[-1]

    def skip(self, delta: Like) -> Tensor:
        """Advance as far as drawing `delta` values would, and return the state from before."""
        steps = cast(convert_to_tensor(delta, dtype_hint=int64), uint64)
        return raw_ops.RngReadAndSkip(resource=self._state_var.handle, alg=self._alg, delta=steps)

    def _drawing(self, shape: Like) -> dict[str, Any]:
        return {"resource": self._state_var.handle, "algorithm": self._alg, "shape": as_shape(shape)}

    def _draw(self, stateful: Callable[..., Tensor], keyed: Callable[..., Tensor], shape: Like, **more: Any) -> Tensor:
        number = current_replica.get().number
        if number is None or not self._is_replicated:
            return stateful(**self._drawing(shape), **more)
        # The replicas' states stay equal, so that one checkpoint serves any number of them. Only their keys differ.
        shape, size = as_shape(shape), _state_size(self._alg) - 1
        words = raw_ops.Bitcast(input=self.skip(raw_ops.Prod(input=shape, axis=0)), type=uint64)
        key = raw_ops.StatelessRandomUniformFullIntV2(
            shape=[1], key=words[size : size + 1], counter=np.array([number, 0], np.uint64), alg=PHILOX, dtype=uint64
        )
        return keyed(shape=shape, key=key, counter=words[:size], alg=self._alg, **more)

    def normal(
        self, shape: Like, mean: Like = 0.0, stddev: Like = 1.0, dtype: DTypeLike = float32, name: Name = None
    ) -> Tensor:
        """Draw from the normal distribution with this mean and standard deviation."""
        values = self._draw(raw_ops.StatefulStandardNormalV2, raw_ops.StatelessRandomNormalV2, shape, dtype=dtype)
        return scaled(values, stddev, mean)

    def truncated_normal(
        self, shape: Like, mean: Like = 0.0, stddev: Like = 1.0, dtype: DTypeLike = float32, name: Name = None
    ) -> Tensor:
        """Draw normal values within two standard deviations of the mean."""
        values = self._draw(raw_ops.StatefulTruncatedNormal, raw_ops.StatelessTruncatedNormalV2, shape, dtype=dtype)
        return scaled(values, stddev, mean)

    def uniform(
        self, shape: Like, minval: Like = 0, maxval: Like = None, dtype: DTypeLike = float32, name: Name = None
    ) -> Tensor:
        """Draw evenly from [minval, maxval). Floats default to [0, 1); integers take any value if both are None."""
        dtype = as_dtype(dtype)
        if not dtype.is_integer:
            values = self._draw(raw_ops.StatefulUniform, raw_ops.StatelessRandomUniformV2, shape, dtype=dtype)
            return spread(values, minval, maxval)
        if bounds := integer_bounds(minval, maxval, dtype):
            return self._draw(raw_ops.StatefulUniformInt, raw_ops.StatelessRandomUniformIntV2, shape, **bounds)
        return self.uniform_full_int(shape, dtype)

    def uniform_full_int(self, shape: Like, dtype: DTypeLike = uint64, name: Name = None) -> Tensor:
        """Draw integers from the whole range of their type."""
        return self._draw(raw_ops.StatefulUniformFullInt, raw_ops.StatelessRandomUniformFullIntV2, shape, dtype=dtype)

    def binomial(self, shape: Like, counts: Like, probs: Like, dtype: DTypeLike = int32, name: Name = None) -> Tensor:
        """Count the successes in `counts` trials with the chances `probs`. `shape` ends with the shape of those."""
        probs, counts = common(probs, counts, dtype_hint=float32)
        return raw_ops.StatefulRandomBinomial(counts=counts, probs=probs, dtype=dtype, **self._drawing(shape))

    def make_seeds(self, count: Like = 1) -> Tensor:
        """Draw seeds for the stateless functions, as the columns of a matrix of shape [2, count]."""
        keys = self.uniform_full_int([count], int64)
        return raw_ops.Pack(values=[keys, raw_ops.ZerosLike(x=keys)])

    def split(self, count: int = 1) -> list[Generator]:
        """Make generators whose streams are independent of each other and of this one's."""
        keys = self.uniform_full_int([count], int64)
        return [Generator.from_seed(keys[at : at + 1], self._alg) for at in range(count)]


_global: Generator | None = None


@public(*NAMESPACES)
def get_global_generator() -> Generator:
    """Return the process's generator, which the operating system seeds on first use."""
    global _global
    if _global is None:
        with oprack.init_scope():
            _global = Generator.from_non_deterministic_state()
    return _global


@public(*NAMESPACES)
def set_global_generator(generator: Generator) -> None:
    """Replace the process's generator. Functions already traced keep the old one, so prefer to `reset` it."""
    global _global
    _global = generator
