"""Looking up rows of a table."""

from itertools import accumulate

import oprack
from oprack import Tensor, convert_to_tensor, int32, raw_ops
from oprack.pack.api import Like, Name, cast, flat, indices_below, public, size_along, with_shape
from oprack.pack.runtime import BaseVariable


@public("nn")
def embedding_lookup(params: Like, ids: Like, max_norm: Like = None, name: Name = None) -> Tensor:
    """Return the rows of a table at `ids`, each scaled down to `max_norm` if it is longer.

    A list of tables stands for the table that has the rows of the first, then those of the second, and so on.
    """
    shards = list(params) if isinstance(params, list | tuple) else [params]
    if not shards or params is None:
        raise ValueError("embedding_lookup needs a table, or a list of at least one")
    ids = convert_to_tensor(ids)
    rows = oprack.gather(shards[0], ids) if len(shards) == 1 else _from_shards(shards, ids)
    if max_norm is not None:
        axes = raw_ops.Range(start=raw_ops.Rank(input=ids), limit=raw_ops.Rank(input=rows), delta=1)
        rows = oprack.clip_by_norm(rows, max_norm, axes)
    return convert_to_tensor(rows)


def _from_shards(shards: list[Like], ids: Tensor) -> Tensor:
    """Gather from each shard by itself, so that no table is copied and the gradients stay sparse."""
    tables: list[Like] = [shard if isinstance(shard, BaseVariable) else convert_to_tensor(shard) for shard in shards]
    lengths = (cast(convert_to_tensor(size_along(table, 0)), ids.dtype) for table in tables[:-1])
    starts, wanted = [0, *accumulate(lengths)], flat(ids)
    owners = raw_ops.AddN(inputs=[cast(wanted >= start, int32) for start in starts[1:]])
    numbers = indices_below(raw_ops.Size(input=wanted))
    places, parts = (
        raw_ops.DynamicPartition(data=x, partitions=owners, num_partitions=len(tables)) for x in (numbers, wanted)
    )
    found = [oprack.gather(table, part - start) for table, part, start in zip(tables, parts, starts)]
    rows = raw_ops.DynamicStitch(indices=places, data=found)
    shape = raw_ops.ConcatV2(values=[raw_ops.Shape(input=ids), raw_ops.Shape(input=rows)[1:]], axis=0)
    result, static = raw_ops.Reshape(tensor=rows, shape=shape), ids.shape.concatenate(tables[0].shape[1:])
    return result if static.rank is None else with_shape(result, static)
