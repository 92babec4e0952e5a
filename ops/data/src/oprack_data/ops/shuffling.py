"""Shuffles, random numbers, and the resources that seed them."""

from __future__ import annotations

import numpy as np

import oprack
from oprack.pack import Array, Checked, Spec, Trait, box, define, require, require_rank
from oprack_data.ops.definition import INPUT, META, TYPES, Arguments, dataset_op
from oprack_data.runtime.packing import Item, Scalars
from oprack_data.runtime.pipeline import INFINITE, UNKNOWN, Cursor, Pipeline, Stage, State
from oprack_data.runtime.seeds import Seeds, Stream

_SEEDS = "seed: int64, seed2: int64"


class Seeded(Cursor):
    def __init__(self, seeds: Seeds) -> None:
        self.seeds, self.stream = seeds, seeds.next_stream()

    def save(self) -> State:
        return super().save() | {"seeds": self.seeds.save(), "stream": self.stream.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.seeds.restore(state["seeds"])
        self.stream = Stream(*state["stream"])


class Shuffle(Seeded, Stage):
    """Draws each item from the next `size` that are left. The order does not depend on how many are pulled at once."""

    saved = ("buffer", "start", "ended")

    def __init__(self, input: Cursor, size: int, seeds: Seeds) -> None:
        super().__init__(seeds)
        self.input, self.size = input, size
        self.buffer: list[Item] = []
        self.start = 0  # Places before it are empty.
        self.ended = False

    def pull(self, most: int) -> list[Item]:
        buffer, size = self.buffer, self.size
        if self.start > len(buffer) // 2:
            del buffer[: self.start]
            self.start = 0
        start = self.start
        while not self.ended and (held := len(buffer) - start) < size:
            items = self.pull_input(size + most - 1 - held)
            buffer += items
            self.ended = not items
        held = len(buffer) - start
        count = min(most, held if self.ended else held - size + 1)
        if count == 1:
            offsets = [int(self.stream.take(1)[0]) % min(held, size)]
        else:
            choices = np.minimum(np.arange(held, held - count, -1), size) if self.ended else size
            offsets = (self.stream.take(count) % choices).tolist()
        drawn = []
        for first, offset in enumerate(offsets, start):
            drawn.append(buffer[first + offset])
            buffer[first + offset] = buffer[first]
            buffer[first] = None
        self.start += count
        return drawn


def _seeds(args: Arguments, varies: bool) -> Seeds:
    held = args.scalar("seed_generator") if "seed_generator" in args else None
    return held if isinstance(held, Seeds) else Seeds(args.integer("seed"), args.integer("seed2"), varies)


@dataset_op(
    f"ShuffleDataset({INPUT}, buffer_size: int64, {_SEEDS}; reshuffle_each_iteration: bool = True, {TYPES}, {META})",
    "Draws each element at random from a buffer that its input refills.",
)
@dataset_op(
    f"ShuffleDatasetV3({INPUT}, buffer_size: int64, {_SEEDS}, seed_generator: resource;"
    f" reshuffle_each_iteration: bool = True, {TYPES}, {META})",
    "Like ShuffleDataset; a seed generator other than a dummy replaces the seeds.",
    stateful=True,
)
def shuffle(args: Arguments) -> Pipeline:
    source, is_whole = args.dataset(), args.integer("buffer_size") == UNKNOWN
    require(not is_whole or source.cardinality != INFINITE, "an endless dataset cannot be shuffled as a whole")
    size = oprack.int64.max if is_whole else args.integer("buffer_size", 1)
    seeds = _seeds(args, args.flag("reshuffle_each_iteration"))
    pipeline = source.then(lambda cursor: Shuffle(cursor, size, seeds), source.cardinality)
    pipeline.seeds = seeds
    return pipeline


class RandomNumbers(Seeded):
    def pull(self, most: int) -> list[Item]:
        numbers: list[Item] = self.stream.take(most).tolist()
        return numbers


@dataset_op(f"RandomDataset({_SEEDS}; {TYPES}, {META})", "Has endless random numbers below 2**32.", stateful=True)
@dataset_op(
    f"RandomDatasetV2({_SEEDS}, seed_generator: resource; rerandomize_each_iteration: bool = False, {TYPES}, {META})",
    "Like RandomDataset, and each pass may have other numbers.",
    stateful=True,
)
def random_numbers(args: Arguments) -> Pipeline:
    seeds = _seeds(args, args.flag("rerandomize_each_iteration"))
    return Pipeline([oprack.int64], lambda: RandomNumbers(seeds), INFINITE, Scalars(oprack.int64), seeds=seeds)


generator = define(
    f"AnonymousSeedGenerator({_SEEDS}, reshuffle: bool) -> handle: resource, deleter: variant",
    "Makes a source of seeds that shuffles may share.",
    stateful=True,
)
generator.declare(Trait.MAKES_HANDLES)


@generator.check
def check_generator(seed: Spec, seed2: Spec, reshuffle: Spec) -> Checked:
    for name, spec in ("seed", seed), ("seed2", seed2), ("reshuffle", reshuffle):
        require_rank(name, spec, 0)
    return Checked((), ())


@generator.kernel
def generator_kernel(seed: Array, seed2: Array, reshuffle: Array) -> tuple[Array, Array]:
    return box(Seeds(seed.item(), seed2.item(), reshuffle.item())), box(None)


dummy = define("DummySeedGenerator() -> handle: resource", "Makes a handle that holds no seeds.", stateful=True)
dummy.declare(Trait.MAKES_HANDLES)
dummy.check(lambda: ())
dummy.kernel(lambda: box(None))

delete = define(
    "DeleteSeedGenerator(handle: resource, deleter: variant)",
    "Does nothing: a seed generator is freed with its last handle.",
    stateful=True,
)
delete.kernel(lambda: None)
