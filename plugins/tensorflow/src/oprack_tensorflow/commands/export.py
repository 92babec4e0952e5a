"""`oprack export`, and the conversion through which the other commands read Keras files."""

from __future__ import annotations

import argparse
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import oprack
from oprack import errors
from oprack.pack import provide
from oprack.pack.process import raise_if_signal

_SUFFIXES = ".keras", ".h5", ".hdf5"
_BY_HAND = (
    "Keras's safe mode is on, so no code of the model's own is run. If it has some, and you trust it, "
    "load it in a script under `oprack exec` and call model.export(folder)."
)


@provide("command", "export")
def main(argv: list[str]) -> int:
    """Turn a .keras or .h5 file into a SavedModel, which needs no Keras."""
    parser = argparse.ArgumentParser("oprack export", description=main.__doc__)
    parser.add_argument("model", help="a whole Keras model, not only its weights")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="where the SavedModel goes")
    args = parser.parse_args(argv)
    if not args.model.endswith(_SUFFIXES):
        raise errors.InvalidArgumentError(f"{args.model} is not named as a Keras file is: {', '.join(_SUFFIXES)}")
    if os.path.isfile(args.output):
        raise errors.InvalidArgumentError(f"the output {args.output} is not a folder")
    convert(args.model, args.output)
    print(f"wrote {args.output}")
    return 0


def convert(path: str, folder: str) -> None:
    """Write the model in a Keras file as `model.export` does."""
    _require_model_file(path)
    os.environ["KERAS_BACKEND"] = "tensorflow"  # Whatever the user's keras.json says.
    try:
        keras = oprack.keras
    except AttributeError as error:
        raise errors.FailedPreconditionError(f"{path} is a Keras file, and {error}") from None
    with _blaming(f"Keras cannot load {path}", _BY_HAND):
        model = keras.models.load_model(os.path.abspath(path), compile=False, safe_mode=True)
    with _blaming(f"Keras cannot export {path}"):
        model.export(folder, format="tf_saved_model", verbose=False, input_signature=_signature(keras, model))


for _suffix in _SUFFIXES:
    provide("converter", _suffix)(convert)


def _require_model_file(path: str) -> None:
    """Keras calls a damaged file a missing one, and h5py does not name it."""
    if os.path.isdir(path):  # Keras can save without zipping.
        return
    try:
        with open(path, "rb") as file:
            start = file.read(32)
    except OSError as error:
        raise_if_signal(error)
        kind = errors.NotFoundError if isinstance(error, FileNotFoundError) else errors.PermissionDeniedError
        raise kind(f"cannot read {path}: {error.strerror}") from None
    if start.startswith(b"version https://git-lfs"):
        raise errors.DataLossError(f"{path} is a Git LFS pointer, not the file that it stands for: run `git lfs pull`")
    if path.endswith(".keras"):
        if start.startswith(b"\x89HDF"):
            raise errors.InvalidArgumentError(f"{path} is an HDF5 file, as Keras 2 wrote: rename it to end in .h5")
        if not zipfile.is_zipfile(path):
            raise errors.DataLossError(f"{path} is not a whole zip archive, as a .keras file is: copy it again")
    elif start.startswith(b"PK"):
        raise errors.InvalidArgumentError(f"{path} is a zip archive, not HDF5: rename it to end in .keras")


def _signature(keras: Any, model: Any) -> Any:
    """Keras exports for any batch size, but a stateful layer has a state for each row."""
    if not any(getattr(layer, "stateful", False) for layer in model._flatten_layers()):
        return None
    inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    return [keras.tree.map_structure(lambda x: oprack.TensorSpec(x.shape, x.dtype, x.name), inputs)]


@contextmanager
def _blaming(what: str, advice: str = "") -> Iterator[None]:
    """Keras raises errors of many types, and what it prints must not mix with a command's output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:
        raise_if_signal(error)
        cause: BaseException = error
        while cause.__context__ and "could not be deserialized" in str(cause):  # It lists the whole configuration.
            cause = cause.__context__
        text = str(cause).partition("Full object config")[0].strip()
        if text.startswith("No model config"):
            text, advice = "it has no model, at most the weights of one that a program builds", ""
        raise errors.InvalidArgumentError(f"{what}: {text}\n{advice}".rstrip()) from error
