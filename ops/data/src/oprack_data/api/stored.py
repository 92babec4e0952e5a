"""The folder that `Dataset.save` writes: a file of elements for each shard, and a manifest, which is replaced last."""

from __future__ import annotations

import os
from collections import namedtuple
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple

import oprack
from oprack import DType, TensorShape, errors
from oprack.pack.runtime import unobserved
from oprack.pack.structure import TypeSpec, spec_class_named
from oprack_data.api.structure import Nest
from oprack_data.ops.caching import start_elements
from oprack_data.runtime.encoding import decode, encode
from oprack_data.runtime.files import PartialFile, read_records
from oprack_data.runtime.functions import Function
from oprack_data.runtime.pipeline import Pipeline
from oprack_graph.ir import GraphFunction

_MANIFEST = "dataset.manifest"


class Saved(NamedTuple):
    spec: Nest
    files: list[str]
    compression: str
    count: int  # type: ignore[assignment]


class Folder:
    def __init__(self, path: str | bytes | os.PathLike[str]) -> None:
        self.path = os.fsdecode(path)
        self.manifest = os.path.join(self.path, _MANIFEST)

    def write(self, source: Pipeline, spec: Nest, compression: str, shard_of: GraphFunction | None) -> None:
        oprack.io.gfile.makedirs(self.path)
        try:
            old = self.read().files
        except (errors.NotFoundError, errors.DataLossError, errors.UnimplementedError):
            old = []
        choose = shard_of and Function("shard_func", shard_of, (), source.dtypes, [oprack.int64])
        run, count = os.urandom(8).hex(), 0
        shards: dict[int, PartialFile] = {}
        with unobserved(), ExitStack() as stack:
            for element in stack.enter_context(closing(iter(source))):
                if (key := choose.scalar(element) if choose else 0) not in shards:
                    file = start_elements(os.path.join(self.path, f"{run}-{key}.shard"), source.dtypes, compression)
                    shards[key] = stack.enter_context(closing(file))
                shards[key].write(encode(element))
                count += 1
            manifest = stack.enter_context(closing(PartialFile(self.manifest, "")))
            names = [f"{run}-{key}.shard" for key in sorted(shards)]
            manifest.write(encode({"spec": _plain(spec), "files": names, "compression": compression, "count": count}))
            for file in (*shards.values(), manifest):
                file.commit()
        for path in old:
            with suppress(errors.NotFoundError):
                oprack.io.gfile.remove(path)

    def read(self) -> Saved:
        if not oprack.io.gfile.exists(self.manifest):
            if oprack.io.gfile.exists(os.path.join(self.path, "snapshot.metadata")):
                raise errors.UnimplementedError(
                    f"{self.path} is in the format of TensorFlow's Dataset.save; pass the data on as TFRecord files"
                )
            raise errors.NotFoundError(f"{self.path} holds no saved dataset")
        records = [record for block in read_records(self.manifest) for record in block]
        try:
            (fields,) = [decode(record, self.manifest) for record in records]  # type: ignore[arg-type]
            files = [os.path.join(self.path, os.path.basename(name)) for name in fields["files"]]
            return Saved(_rebuilt(fields["spec"]), files, fields["compression"], fields["count"])
        except (KeyError, TypeError, ValueError) as error:
            raise errors.DataLossError(f"{self.manifest} is damaged: {error!r}") from None


def _plain(spec: Nest) -> Any:
    """Write a nest of specs as lists that start with a kind."""
    match spec:
        case TypeSpec():
            return ["spec", type(spec).__name__, *map(_plain, spec.serialize())]
        case TensorShape():
            return ["shape", None if spec.rank is None else spec.as_list()]
        case DType():
            return ["dtype", spec.name]
        case Mapping():
            return ["dict", {key: _plain(item) for key, item in spec.items()}]
        case tuple(_fields=fields):  # type: ignore[misc]
            return ["record", type(spec).__name__, fields, *map(_plain, spec)]
        case tuple() | list():
            return ["tuple", *map(_plain, spec)]
    return ["value", spec]


def _rebuilt(plain: Any) -> Nest:
    match plain:
        case ["spec", name, *state]:
            return spec_class_named(name).deserialize([*map(_rebuilt, state)])
        case ["shape", sizes]:
            return TensorShape(sizes)
        case ["dtype", name]:
            return oprack.as_dtype(name)
        case ["dict", items]:
            return {key: _rebuilt(item) for key, item in items.items()}
        case ["record", name, fields, *items]:
            return namedtuple(name, fields)(*map(_rebuilt, items))
        case ["tuple", *items]:
            return tuple(map(_rebuilt, items))
        case ["value", value]:
            return value
    raise ValueError(f"{plain!r:.80} is not a spec")
