"""Ops that save, restore and merge checkpoints."""

from __future__ import annotations

from collections.abc import Sequence

from oprack import DType, errors
from oprack.pack import VALUES, Array, Checked, Spec, check_file_access, define, require, require_rank

from . import gfile
from .checkpoint.index import index_path
from .checkpoint.reader import CheckpointReader
from .checkpoint.slices import Slice
from .checkpoint.writer import Item, merge_checkpoints, write_checkpoint
from .files.schemes import as_path, filesystem, parent
from .files.status import if_supported


def check_names(prefix: Spec, tensor_names: Spec, shape_and_slices: Spec, count: int) -> None:
    require(prefix.size == 1, f"prefix must be one string, but has shape {list(prefix.shape)}")
    for name, spec in {"tensor_names": tensor_names, "shape_and_slices": shape_and_slices}.items():
        require(
            spec.shape == (count,), f"{name} must have shape [{count}], one for each tensor, not {list(spec.shape)}"
        )


def permitted_prefix(prefix: bytes, write: bool) -> str:
    path = as_path(prefix)
    check_file_access(index_path(path), write)
    return path


save = define(
    "SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, tensors: *dtypes)",
    "Writes named tensors, or slices of them, as a checkpoint.",
    dtypes=VALUES,
    stateful=True,
)


@save.check
def check_save(prefix: Spec, tensor_names: Spec, shape_and_slices: Spec, tensors: Sequence[Spec]) -> Checked:
    require(tensors, "tensors cannot be empty")
    check_names(prefix, tensor_names, shape_and_slices, len(tensors))
    return Checked()


@save.kernel(widen=False)
def save_kernel(
    prefix: Array, tensor_names: Array, shape_and_slices: Array, tensors: Sequence[Array], dtypes: Sequence[DType]
) -> None:
    items = [
        Item(name, dtype.as_datatype_enum, array, Slice.parse(spec.decode("latin-1")) if spec else None)
        for name, dtype, array, spec in zip(tensor_names, dtypes, tensors, shape_and_slices)
    ]
    write_checkpoint(permitted_prefix(prefix.item(), write=True), items)


restore = define(
    "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string; dtypes: list[type]) -> tensors: *dtypes",
    "Reads named tensors, or slices of them, from a checkpoint.",
    dtypes=VALUES,
    stateful=True,
)


@restore.check
def check_restore(prefix: Spec, tensor_names: Spec, shape_and_slices: Spec, dtypes: Sequence[DType]) -> Checked:
    require(dtypes, "dtypes cannot be empty")
    check_names(prefix, tensor_names, shape_and_slices, len(dtypes))
    return Checked([None] * len(dtypes))


@restore.kernel(widen=False)
def restore_kernel(prefix: Array, tensor_names: Array, shape_and_slices: Array, dtypes: Sequence[DType]) -> list[Array]:
    reader = CheckpointReader(permitted_prefix(prefix.item(), write=False))
    for path in reader.files():
        check_file_access(path)
    for name, dtype in zip(tensor_names, dtypes):
        require(reader.dtype(name) is dtype, f"{name!r} is {reader.dtype(name)} in {reader.prefix}, not {dtype}")
    return [reader.read(name, spec.decode("latin-1")) for name, spec in zip(tensor_names, shape_and_slices)]


merge = define(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string;"
    " delete_old_dirs: bool = True, allow_missing_files: bool = False)",
    "Joins checkpoints as the shards of one, by renaming their files.",
    stateful=True,
)


@merge.check
def check_merge(checkpoint_prefixes: Spec, destination_prefix: Spec) -> Checked:
    require_rank("checkpoint_prefixes", checkpoint_prefixes, 1)
    require_rank("destination_prefix", destination_prefix, 0)
    return Checked()


@merge.kernel
def merge_kernel(
    checkpoint_prefixes: Array, destination_prefix: Array, delete_old_dirs: bool, allow_missing_files: bool
) -> None:
    destination = permitted_prefix(destination_prefix.item(), write=True)
    sources = [permitted_prefix(source, write=True) for source in checkpoint_prefixes]
    present = [source for source in sources if gfile.exists(index_path(source))]
    missing = sorted(set(sources) - set(present))
    require(allow_missing_files or not missing, f"no checkpoint at {missing}, and allow_missing_files is false")
    require(present, f"none of the checkpoint_prefixes exists: {sources}")
    merge_checkpoints(present, destination)
    for folder in set(map(parent, sources)) if delete_old_dirs else ():
        with if_supported(errors.OpError):  # One that is not empty stays.
            check_file_access(folder, write=True)
            filesystem(folder).rmdir(folder)
