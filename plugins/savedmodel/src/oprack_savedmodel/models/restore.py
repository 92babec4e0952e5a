"""Gives variables and resources their state from a checkpoint, where no saver in the graph does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from oprack import Tensor, TensorShape, errors
from oprack.pack import Array
from oprack.pack.runtime import VariableState, adopt, array_of
from oprack.pack.tracking import VARIABLE_VALUE, Node
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.models.folder import Folder


class SavedState:
    """A model's checkpoint, by the numbers of the model's objects."""

    def __init__(self, reader: Any, nodes: Sequence[Message]) -> None:
        self._reader = reader
        saved: list[Node] = reader.objects()
        self._keys = {at: saved[twin].attributes for at, twin in _pair(nodes, saved).items()}

    def restore_variables(self, variables: Mapping[int, Any], may_lack: bool) -> None:
        keys = {}
        for at, variable in variables.items():
            if found := self._keys.get(at):
                keys[at] = found.get(VARIABLE_VALUE) or next(iter(found.values()))
            elif not may_lack:
                raise errors.NotFoundError(f"{self._reader.prefix} has no value for the variable {variable.name}")
        values = self._reader.read_all(keys.values())
        for at, key in keys.items():
            _assign(self._reader, variables[at], key, values[key])

    def tensors(self, at: int) -> dict[str, Tensor]:
        """Return the state of an object that is no variable, by name."""
        reader = self._reader
        return {name: adopt(reader.read(key), reader.dtype(key)) for name, key in self._keys.get(at, {}).items()}


def restore_by_name(folder: Folder, variables: Sequence[tuple[Message, Any]]) -> None:
    """Restore the variables of a graph that has no saver, as in TensorFlow Hub's first modules, by `VariableDef`."""
    if not variables:
        return
    if (reader := folder.checkpoint()) is None:
        raise folder.lost_checkpoint()
    for described, variable in variables:
        part = described.save_slice_info_def
        extents = ":".join(f"{start},{size}" for start, size in zip(part.var_offset, part.var_shape))
        key = part.full_name or variable.name.partition(":")[0]
        _assign(reader, variable, key, reader.read(key, " ".join([*map(str, part.full_shape), extents])))


def _pair(nodes: Sequence[Message], saved: Sequence[Node]) -> dict[int, int]:
    """Match the model's objects with the checkpoint's, by the names that lead to them from the root."""
    twins, reached = {0: 0}, [0]
    for at in reached:
        theirs = saved[twins[at]].children
        for child in nodes[at].children:
            if child.node_id not in twins and child.local_name in theirs:
                twins[child.node_id] = theirs[child.local_name]
                reached.append(child.node_id)
    for at in reached:
        slots = saved[twins[at]].slots
        for slot in nodes[at].slot_variables:
            if (key := (twins.get(slot.original_variable_node_id, -1), slot.slot_name)) in slots:
                twins[slot.slot_variable_node_id] = slots[key]
    return twins


def _assign(reader: Any, variable: Any, key: str, value: Array) -> None:
    dtype, shape = reader.dtype(key), TensorShape(value.shape)
    if dtype is not variable.dtype or not variable.shape.is_compatible_with(shape):
        raise errors.InvalidArgumentError(
            f"{reader.prefix} belongs to another model: it has {dtype} of shape {shape} for {variable.name}, "
            f"which is {variable.dtype} of shape {variable.shape}"
        )
    VariableState.of(array_of(variable.handle)).assign(value)
