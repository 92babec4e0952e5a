"""SentencePiece, by its own library."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from oprack import DType, Tensor, config, errors, int32, raw_ops, string
from oprack.pack import (
    INDICES,
    Array,
    Checked,
    Ints,
    Op,
    Spec,
    Trait,
    TypeSet,
    box,
    define,
    require,
    require_indices,
    require_rank,
    together,
)
from oprack.pack.process import raise_if_signal
from oprack.pack.tracking import Resource
from oprack_text._rows import rows_of, splits_of, strings

# The library warns of its own types as it loads and again at exit, where `-W error` would make that a crash.
warnings.filterwarnings("ignore", r"builtin type swig\w+ has no __module__", DeprecationWarning)
from sentencepiece import SentencePieceProcessor, sentencepiece_pb2  # noqa: E402

_PIECES = TypeSet([int32, string])
_BYTES_FOR_A_THREAD = 4096  # The library starts its threads anew for each batch.
_FLAGS = "add_bos: bool, add_eos: bool, reverse: bool"
_ENCODING = (
    f"input: string, nbest_size: int32, alpha: float32, {_FLAGS};"
    " out_type: type = int32, Tsplits: type = int64, return_nbest: bool = False"
)


@contextmanager
def _reported(subject: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        raise_if_signal(error)
        raise errors.InvalidArgumentError(f"SentencePiece refuses {subject}: {error}") from None


class Model(Resource):
    """What a handle holds."""

    has_state = False

    def __init__(self, serialized: bytes) -> None:
        require(serialized, "model must be a serialized SentencePiece model, but is empty")
        self._serialized = serialized
        with _reported("the model"):
            self.processor: Any = SentencePieceProcessor(model_proto=serialized)

    def create(self) -> Tensor:
        return raw_ops.SentencepieceOp(model=self._serialized)

    @cached_property
    def pieces(self) -> Array:
        return strings(self.processor.IdToPiece(number).encode() for number in range(self.processor.GetPieceSize()))

    @cached_property
    def ids(self) -> dict[bytes, int]:
        return {piece: self.processor.PieceToId(piece) for piece in self.pieces.tolist()}


def _model(handle: Array) -> Model:
    if not (handle.size == 1 and isinstance(model := handle.item(), Model)):
        raise errors.InvalidArgumentError("sp_handle must be the handle of a SentencePiece model")
    return model


def _reader(name: str, rest: str, doc: str, **types: TypeSet) -> Op:
    op = define(f"{name}(sp_handle: resource{rest}", doc, stateful=True, view=False, broadcasts=False, **types)
    op.declare(Trait.READS_ONLY)
    op.not_differentiable()
    return op


load = define(
    "SentencepieceOp(; model: bytes = '', container: string = '', shared_name: string = '',"
    " use_node_name_sharing: bool = False) -> handle: resource",
    "Loads a serialized SentencePiece model.",
    stateful=True,
)
load.declare(Trait.MAKES_HANDLES)
load.check(lambda model: Checked((), loaded=Model(model)))
load.kernel(lambda loaded: box(loaded))

tokenize = _reader(
    "SentencepieceTokenizeOp",
    f", {_ENCODING}) -> output_values: out_type, output_splits: Tsplits",
    "Cuts each string into pieces: the best way, or a random way among the `nbest_size` best, or all of those.",
    out_type=_PIECES,
    Tsplits=INDICES,
)
with_offsets = _reader(
    "SentencepieceTokenizeWithOffsetsOp",
    f", {_ENCODING}) -> output_values: out_type, output_splits: Tsplits,"
    " output_offset_starts: int64, output_offset_limits: int64",
    "Cuts each string into pieces, and gives their byte offsets.",
    out_type=_PIECES,
    Tsplits=INDICES,
)
detokenize = _reader(
    "SentencepieceDetokenizeOp",
    f", input_values: T, input_splits: Tsplits, {_FLAGS}) -> output: string",
    "Joins each row of pieces or ids into text.",
    T=_PIECES.defaulting_to(int32),
    Tsplits=INDICES,
)
vocab_size = _reader("SentencepieceVocabSizeOp", ") -> vocab_size: int32", "Counts a model's pieces.")
to_pieces = _reader("SentencepieceIdToStringOp", ", input: int32) -> values: string", "Gives the piece of each id.")
to_ids = _reader("SentencepieceStringToIdOp", ", input: string) -> values: int32", "Gives the id of each piece.")


def _require_flags(*flags: Spec) -> None:
    require(all(flag.size == 1 for flag in flags), "add_bos, add_eos and reverse must each be one bool")


@tokenize.check
def check_tokenize(
    input: Spec, nbest_size: Spec, alpha: Spec, add_bos: Spec, add_eos: Spec, reverse: Spec, return_nbest: bool
) -> Checked:
    _require_flags(add_bos, add_eos, reverse)
    for name, spec in ("nbest_size", nbest_size), ("alpha", alpha):
        require(spec.rank == 0 or spec.size == input.size, f"{name} must be a scalar, or have a value for each string")
    require(not return_nbest or nbest_size.rank == 0, "return_nbest needs a scalar nbest_size")
    return Checked((None,), (None if return_nbest else input.size + 1,))


@with_offsets.check
def check_with_offsets(
    input: Spec, nbest_size: Spec, alpha: Spec, add_bos: Spec, add_eos: Spec, reverse: Spec, return_nbest: bool
) -> Checked:
    require(not return_nbest, "return_nbest gives no offsets")
    check_tokenize(input, nbest_size, alpha, add_bos, add_eos, reverse, False)
    return Checked((None,), (input.size + 1,), (None,), (None,))


def _encoded(processor: Any, input: Array, nbest_size: Array, alpha: Array, kind: object) -> list[Any]:
    texts = input.ravel().tolist()
    with _reported("the input"):
        if ((nbest_size == 0) | (nbest_size == 1)).all():
            most = config.threading.get_intra_op_parallelism_threads()
            threads = min(most, 1 + sum(map(len, texts)) // _BYTES_FOR_A_THREAD)
            if threads == 1:  # The library would start that one too, and be slower on it.
                return [processor.Encode(text, out_type=kind) for text in texts]
            return list(processor.Encode(texts, out_type=kind, num_threads=threads))
        sizes, alphas = (np.broadcast_to(each.ravel(), len(texts)).tolist() for each in (nbest_size, alpha))
        return [
            processor.Encode(text, out_type=kind, enable_sampling=size not in (0, 1), nbest_size=size, alpha=alpha)
            for text, size, alpha in zip(texts, sizes, alphas)
        ]


def _marks(processor: Any, wanted: Array, number: int, out_type: DType) -> list[Any]:
    """Return the piece that begins or ends a sentence, if it is wanted."""
    if not wanted.item():
        return []
    require(number >= 0, "add_bos or add_eos is set, but the model has no such piece")
    return [processor.IdToPiece(number).encode() if out_type is string else number]


def _joined(
    rows: list[list[Any]], first: list[Any], last: list[Any], reverse: Array, dtype: Any
) -> tuple[Array, Array]:
    if first or last or reverse.item():
        rows = [(first + row + last)[:: -1 if reverse.item() else 1] for row in rows]
    splits = splits_of([*map(len, rows)])
    return np.fromiter(chain.from_iterable(rows), dtype, splits[-1]), splits


@tokenize.kernel
def tokenize_kernel(
    sp_handle: Array,
    input: Array,
    nbest_size: Array,
    alpha: Array,
    add_bos: Array,
    add_eos: Array,
    reverse: Array,
    out_type: DType,
    return_nbest: bool,
) -> tuple[Array, Array]:
    processor, kind = _model(sp_handle).processor, str if out_type is string else int  # Pieces of bytes come as bytes.
    first = _marks(processor, add_bos, processor.bos_id(), out_type)
    last = _marks(processor, add_eos, processor.eos_id(), out_type)
    if return_nbest:
        require((size := nbest_size.item()) >= 1, f"return_nbest needs an nbest_size of at least 1, not {size}")
        with _reported("the input"):
            rows = [row for text in input.flat for row in processor.NBestEncode(text, nbest_size=size, out_type=kind)]
    else:
        rows = _encoded(processor, input, nbest_size, alpha, kind)
    return _joined(rows, first, last, reverse, out_type.numpy)


@with_offsets.kernel
def with_offsets_kernel(
    sp_handle: Array,
    input: Array,
    nbest_size: Array,
    alpha: Array,
    add_bos: Array,
    add_eos: Array,
    reverse: Array,
    out_type: DType,
) -> tuple[Array, ...]:
    processor = _model(sp_handle).processor
    first = _marks(processor, add_bos, processor.bos_id(), out_type)
    last = _marks(processor, add_eos, processor.eos_id(), out_type)
    messages = _encoded(processor, input, nbest_size, alpha, "serialized_proto")  # The one form that counts bytes.
    found = [[*sentencepiece_pb2.SentencePieceText.FromString(each).pieces] for each in messages]
    rows = [[piece.piece.encode() if out_type is string else piece.id for piece in row] for row in found]
    starts, ends = [[piece.begin for piece in row] for row in found], [[piece.end for piece in row] for row in found]
    offsets = (_joined(each, first and [0], last and [0], reverse, np.int64)[0] for each in (starts, ends))
    return *_joined(rows, first, last, reverse, out_type.numpy), *offsets


@detokenize.check
def check_detokenize(input_values: Spec, input_splits: Spec, add_bos: Spec, add_eos: Spec, reverse: Spec) -> Ints:
    _require_flags(add_bos, add_eos, reverse)
    require_rank("input_values", input_values, 1)
    require_rank("input_splits", input_splits, 1)
    require(input_splits.size > 0, "input_splits must not be empty")
    return (input_splits.size - 1,)


@detokenize.kernel
def detokenize_kernel(sp_handle: Array, input_values: Array, input_splits: Array, reverse: Array, T: DType) -> Array:
    processor, step = _model(sp_handle).processor, -1 if reverse.item() else 1
    if T is int32 and (outside := input_values[(input_values < 0) | (input_values >= processor.GetPieceSize())]).size:
        raise errors.OutOfRangeError(f"the model has no piece with the id {outside[0]}")
    rows = rows_of("input_splits", input_values, input_splits)
    with _reported("the pieces"):
        if T is string:
            rows = [[piece.decode(errors="replace") for piece in row] for row in rows]
        return strings(processor.Decode(row[::step]).encode() if row else b"" for row in rows)


vocab_size.check(lambda: ())
vocab_size.kernel(lambda sp_handle: np.array(_model(sp_handle).processor.GetPieceSize()))
together(to_pieces, to_ids).check(lambda input: input.shape)


@to_pieces.kernel
def to_pieces_kernel(sp_handle: Array, input: Array) -> Array:
    pieces = _model(sp_handle).pieces
    require_indices("input", input, pieces.size)
    return pieces.take(input.ravel()).reshape(input.shape)


@to_ids.kernel
def to_ids_kernel(sp_handle: Array, input: Array) -> Array:
    model = _model(sp_handle)
    ids = map(model.ids.get, input.ravel().tolist(), repeat(model.processor.unk_id()))
    return np.fromiter(ids, np.int32, input.size).reshape(input.shape)
