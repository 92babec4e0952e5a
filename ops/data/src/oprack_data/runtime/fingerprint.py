"""A hash of what a pipeline computes, which names its snapshots."""

from __future__ import annotations

import hashlib
import os
from typing import Any

import numpy as np

from oprack import DType, Tensor
from oprack.pack.runtime import VariableState, array_of
from oprack_data.runtime.encoding import fields_of
from oprack_data.runtime.pipeline import Pipeline
from oprack_graph.ir import GraphFunction


def fingerprint(pipeline: Pipeline) -> bytes:
    """What cannot be looked into, such as a Python callback or a table, makes it unlike that of any other pipeline."""
    if not pipeline.fingerprint:
        digest = hashlib.sha256()
        _feed(digest, pipeline.recipe or pipeline.held or object())
        pipeline.fingerprint = digest.digest()
    return pipeline.fingerprint


def _feed(digest: hashlib._Hash, value: Any) -> None:
    match value:
        case None | int() | float() | str() | bytes() | DType():
            digest.update(f"{value!r};".encode())
        case list() | tuple():
            _feed(digest, len(value))
            for item in value:
                _feed(digest, item)
        case dict():
            _feed(digest, sorted(value.items()))
        case np.ndarray() if value.dtype.hasobject:
            _feed(digest, [value.shape, value.ravel().tolist()])
        case np.ndarray():
            _feed(digest, [value.shape, str(value.dtype)])
            digest.update(value.tobytes())
        case Tensor():
            _feed(digest, array_of(value))
        case VariableState() if value.is_initialized:
            _feed(digest, value.read())
        case Pipeline():
            digest.update(fingerprint(value))
        case GraphFunction():
            _feed(digest, _described(value))
        case _:
            _feed(digest, fields_of(value) or os.urandom(16))


def _described(function: GraphFunction) -> list[Any]:
    values = [*function.inputs, *(value for node in function.nodes for value in node.outputs)]
    numbers = {value: at for at, value in enumerate(values)}
    nodes = [
        [node.op, dict(node.call.attrs), [numbers.get(value, value.constant) for value in node.inputs]]
        for node in function.nodes
    ]
    return [nodes, [numbers.get(value, value.constant) for value in function.outputs]]
