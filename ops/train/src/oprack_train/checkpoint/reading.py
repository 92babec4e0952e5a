"""Looks inside a checkpoint without its objects."""

from __future__ import annotations

from typing import Any

from oprack import DType
from oprack.pack import check_file_access, export, provided
from oprack_train.checkpoint.listing import AnyPath, as_text, gfile, latest_checkpoint


def open_checkpoint(prefix: str) -> Any:
    check_file_access(f"{prefix}.index")
    return provided("format", "checkpoint")(prefix)


class CheckpointReader:
    """The tensors of a checkpoint, by key."""

    def __init__(self, prefix: str) -> None:
        self._reader = open_checkpoint(prefix)

    def has_tensor(self, key: str) -> bool:
        return key in self._reader

    def get_tensor(self, key: str) -> Any:
        return self._reader.read(key).copy()[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {key: list(self._reader.shape(key)) for key in self._reader.keys()}  # noqa: SIM118

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {key: self._reader.dtype(key) for key in self._reader.keys()}  # noqa: SIM118


@export("train.load_checkpoint")
def load_checkpoint(ckpt_dir_or_file: AnyPath) -> CheckpointReader:
    """Open a checkpoint by its prefix, or the latest one in a directory."""
    path = as_text(ckpt_dir_or_file)
    prefix = latest_checkpoint(path) if gfile().isdir(path) else path
    if prefix is None:
        raise ValueError(f"there is no checkpoint in the directory {path}")
    return CheckpointReader(prefix)


@export("train.list_variables")
def list_variables(ckpt_dir_or_file: AnyPath) -> list[tuple[str, list[int]]]:
    """Return the key and the shape of each tensor in a checkpoint, in order of key."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


@export("train.load_variable")
def load_variable(ckpt_dir_or_file: AnyPath, name: str) -> Any:
    """Return the array that a checkpoint has under a key."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))
