"""Finds and parses a model's file, or says what is there in its place."""

import os
import re
from typing import Any

from google.protobuf.message import DecodeError

import oprack
from oprack import errors
from oprack.pack import decode_text
from oprack_savedmodel.formats.schema import MESSAGES, Message

MAX_FILE_BYTES = 2**31  # No protocol buffer is larger. Weights beyond that are in the checkpoint.
MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")

_EXPORT = "install oprack[keras] and run `oprack export FILE -o DIR`, which writes a SavedModel as model.export does"
_LFS = b"version https://git-lfs"
_OTHER_FORMATS = {
    _LFS: "a Git LFS pointer, not the file that it stands for: run `git lfs pull`",
    rb"\x89HDF\r\n": f"an HDF5 (.h5) file: {_EXPORT}",
    rb"PK\x03\x04.{26}(metadata|config)\.json": f"a .keras file: {_EXPORT}",
    rb"PK\x03\x04": f"a zip archive: unpack it, or if it is a .keras file, {_EXPORT}",
    rb"....TFL3": "a .tflite file: run it with LiteRT, or use the SavedModel that it was converted from",
    rb"\x1f\x8b\x08|.{257}ustar": "a tar or gzip archive: unpack it first",
    rb"\x08[\x01-\x20]\x12.(pytorch|tf2onnx|onnx|keras2onnx|skl2onnx)": "an ONNX model: run it with ONNX Runtime",
    rb"\s*<(!DOCTYPE|!doctype|html)": "a web page, probably from a download that failed: fetch the model again",
    rb"\Z": "empty: copy or download it again",
}
_MARK_STARTS = b"\xef\xfe\xff"  # The first bytes of byte-order marks, with which no message starts.
_PACKED_ASSET = "[type.googleapis.com/tensorflow.AssetFileDef]"

# Our schema has numbers where the text format has names.
_SPECS = (
    "SPARSE_TENSOR INDEXED_SLICES RAGGED_TENSOR TENSOR_ARRAY DATA_DATASET DATA_ITERATOR OPTIONAL PER_REPLICA VARIABLE"
)
_ENUMS = {"LEGACY": 0, "V1": 1, "V2": 2} | {f"{name}_SPEC": at for at, name in enumerate(_SPECS.split(), 1)}
_UNKNOWN_TYPE = 99
_TYPE_NAMES = {"half": "float16", "float": "float32", "double": "float64"}
_STRING_OR_ENUM = re.compile(
    r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|#.*|\b(?:DT_(\w+)|(V[12]|LEGACY|[A-Z_]+_SPEC))\b"""
    + f"|{re.escape(_PACKED_ASSET)}"
)


def as_path(path: Any) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"the path of a model must be a string or a path, not {path!r:.80}")
    return os.fsdecode(path)


def is_saved_model(path: str) -> bool:
    """Say whether a path should be read as a SavedModel, rather than as a frozen graph."""
    return bool(oprack.io.gfile.isdir(path)) or (
        os.path.basename(path) in MODEL_FILES and not _parse_graph(_read(path))
    )


def locate_saved_model(path: str) -> tuple[str, str]:
    """Return the folder and the file of a SavedModel, given either."""
    return (path, _model_file(path)) if oprack.io.gfile.isdir(path) else (os.path.dirname(path) or ".", path)


def read_saved_model(file: str) -> Message:
    data = _read(file)
    if model := _parse_saved_model(data):
        return model
    if _parse_graph(data):
        raise errors.InvalidArgumentError(f"{file} is a frozen graph, not a SavedModel: use oprack.load_graph")
    raise _unreadable(file, data, "SavedModel")


def read_graph(path: str) -> Message:
    """Return the GraphDef in a binary or a text file."""
    data = b"" if (is_folder := oprack.io.gfile.isdir(path)) else _read(path)
    if graph := _parse_graph(data):
        return graph
    if is_folder or _parse_saved_model(data):
        what = "a folder" if is_folder else "a SavedModel"
        raise errors.InvalidArgumentError(f"{path} is {what}, not a frozen graph: use oprack.saved_model.load")
    raise _unreadable(path, data, "GraphDef")


def parse(kind: str, data: bytes, where: str) -> Message:
    """Parse a message that is stored inside another one, or in a checkpoint."""
    try:
        return MESSAGES[kind].FromString(data)
    except DecodeError:
        raise errors.DataLossError(f"{where} is corrupt: it holds a {kind} that cannot be parsed") from None


def refuse_lfs_pointer(path: str) -> None:
    with oprack.io.gfile.GFile(path, "rb") as file:
        if file.read(len(_LFS)) == _LFS:
            raise errors.DataLossError(f"{path} is {_OTHER_FORMATS[_LFS]}")


def _model_file(folder: str) -> str:
    gfile = oprack.io.gfile
    for name in MODEL_FILES:
        if gfile.exists(file := gfile.join(folder, name)):
            return str(file)
    names = gfile.listdir(folder)
    inner = [name for name in names[:100] if gfile.exists(gfile.join(folder, name, MODEL_FILES[0]))]
    if inner:
        hint = f"; did you mean {gfile.join(folder, inner[-1])}?"
    elif "saved_model.cpb" in names:
        hint = ", only a chunked saved_model.cpb, which oprack cannot read: save it without experimental_image_format"
    elif any(name.endswith((".h5", ".keras")) for name in names):
        hint = f"; for the Keras file in it, {_EXPORT}"
    elif any(name.endswith(".index") for name in names):
        hint = "; it holds a checkpoint, which has weights but not the model: export a SavedModel from TensorFlow"
    else:
        hint = ""
    raise errors.NotFoundError(f"{folder} has no saved_model.pb{hint}")


def _read(path: str) -> bytes:
    size = oprack.io.gfile.stat(path).length
    with oprack.io.gfile.GFile(path, "rb") as file:
        start = file.read(512)
        for pattern, what in _OTHER_FORMATS.items():
            if re.match(pattern, start, re.S):
                error = errors.DataLossError if not start or pattern is _LFS else errors.InvalidArgumentError
                raise error(f"{path} is {what}")
        if size >= MAX_FILE_BYTES:
            raise errors.ResourceExhaustedError(f"{path} has {size:,} bytes, and a graph's file has less than 2 GiB")
        file.seek(0)
        data = bytes(file.read())
    if data[0] not in _MARK_STARTS:
        return data
    try:
        return decode_text(data).encode()
    except UnicodeError:
        return data


def _parse_saved_model(data: bytes) -> Message:
    model = _parse_either("SavedModel", data)
    return model if model and model.meta_graphs and all(g.HasField("graph_def") for g in model.meta_graphs) else None


def _parse_graph(data: bytes) -> Message:
    graph = _parse_either("GraphDef", data)
    return graph if graph and graph.node and all(node.name and node.op for node in graph.node) else None


def _parse_either(kind: str, data: bytes) -> Message:
    try:
        return _parse_text(kind, data) if _is_text(data) else MESSAGES[kind].FromString(data)
    except (DecodeError, ValueError):
        return None


def _is_text(data: bytes) -> bool:
    return bool(re.match(rb"(\s*#.*\n)*+\s*[a-z_]+\s*[:{<]", data)) and not re.search(rb"[\0-\x08\x12]", data[:4096])


def _parse_text(kind: str, data: bytes) -> Message:
    from google.protobuf import text_format

    try:
        text = _STRING_OR_ENUM.sub(_number_of, data.decode())
        return text_format.Parse(text, MESSAGES[kind](), allow_unknown_field=True)
    except (text_format.ParseError, TypeError) as error:
        raise ValueError(f"{error!s:.200}") from None
    except RecursionError:
        raise ValueError("its messages are nested too deeply") from None


def _number_of(match: re.Match[str]) -> str:
    if match[0] == _PACKED_ASSET:
        return "asset"
    if match[1] and match[1] != "INVALID":
        name = match[1].lower().removesuffix("_ref")
        try:
            return str(oprack.as_dtype(_TYPE_NAMES.get(name, name)).as_datatype_enum)
        except TypeError:
            return str(_UNKNOWN_TYPE)
    return str(_ENUMS.get(match[2], 0)) if match[1] or match[2] else match[0]


def _unreadable(path: str, data: bytes, kind: str) -> errors.OpError:
    try:
        if _is_text(data):
            _parse_text(kind, data)
    except ValueError as error:
        return errors.DataLossError(f"{path} is not a {kind} in text form: {error}")
    if (meta_graph := _parse_either("MetaGraphDef", data)) and meta_graph.graph_def.node:
        return errors.InvalidArgumentError(f"{path} is a checkpoint's .meta graph: export a SavedModel from TensorFlow")
    return errors.DataLossError(f"{path} is cut short, corrupt, or not a {kind}: copy or download it again")
