"""Functions of `compat.v1` that `tf.keras.backend` and TensorBoard call, and that differ from today's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Self

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import provided
from oprack.pack.api import Like, Name
from oprack_tensorflow.modules import private


@private("compat.v1.assign")
def assign(ref: Any, value: Like, validate_shape: Any = None, use_locking: Any = None, name: Name = None) -> Any:
    return ref.assign(value)


@private("compat.v1.assign_add")
def assign_add(ref: Any, value: Like, use_locking: Any = None, name: Name = None) -> Any:
    return ref.assign_add(value)


@private("compat.v1.assign_sub")
def assign_sub(ref: Any, value: Like, use_locking: Any = None, name: Name = None) -> Any:
    return ref.assign_sub(value)


@private("compat.v1.math.in_top_k")
def in_top_k(predictions: Like, targets: Like, k: Like, name: Name = None) -> Any:
    return oprack.math.in_top_k(targets, predictions, k)


@private("compat.v1.sparse_concat")
def sparse_concat(axis: int, sp_inputs: Sequence[Any]) -> Any:
    return oprack.sparse.concat(axis, sp_inputs)


@private("compat.v1.nn.convolution")
def convolution(
    input: Like,
    filter: Like,
    padding: str,
    strides: Any = None,
    dilation_rate: Any = None,
    name: Name = None,
    data_format: str | None = None,
) -> Any:
    return oprack.nn.convolution(input, filter, strides, padding, data_format, dilation_rate)


@private("compat.v1.nn.ctc_loss")
def ctc_loss(labels: Any, inputs: Like, sequence_length: Like, *, time_major: bool = True, **options: Any) -> Tensor:
    """The labels are sparse, and the last class is the blank."""
    logits = inputs if time_major else oprack.transpose(inputs, [1, 0, 2])
    return raw_ops.CTCLoss(
        inputs=logits,
        labels_indices=labels.indices,
        labels_values=labels.values,
        sequence_length=sequence_length,
        **options,
    )[0]


@private("compat.v1.nn.ctc_beam_search_decoder")
def ctc_beam_search_decoder(
    inputs: Like, sequence_length: Like, beam_width: int = 100, top_paths: int = 1, merge_repeated: bool = True
) -> tuple[list[Any], Tensor]:
    indices, values, shapes, log_probabilities = raw_ops.CTCBeamSearchDecoder(
        inputs=inputs,
        sequence_length=sequence_length,
        beam_width=beam_width,
        top_paths=top_paths,
        merge_repeated=merge_repeated,
    )
    return list(map(oprack.SparseTensor, indices, values, shapes)), log_probabilities


@private("compat.v1.io.tf_record_iterator")
class RecordIterator:
    """Gives a file's records. After its end or an error it goes on from there, so TensorBoard follows a growing log."""

    _FRAME = 16  # The bytes of a record's length and checksums.

    def __init__(self, path: Any, options: Any = None) -> None:
        self._path, self._compression = path, getattr(options, "compression_type", options) or ""
        self._offset = 0
        self._records: Iterator[bytes] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        records, self._records = self._records, None
        if records is None:
            records = chain.from_iterable(provided("format", "tfrecord")(self._path, self._compression, self._offset))
        record = next(records)
        self._records, self._offset = records, self._offset + self._FRAME + len(record)
        return record
