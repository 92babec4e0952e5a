"""`oprack stand-in`, and what `oprack doctor` says of the wheel that it writes."""

from __future__ import annotations

import argparse
import base64
import hashlib
import os
import tempfile
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import oprack
from oprack import errors
from oprack.pack import provide
from oprack_tensorflow.importer import SITE

_LABEL = "+oprack"
# The distributions that packages require to get the module `tensorflow`.
_NAMES = ("tensorflow", "tensorflow-cpu", "tensorflow-aarch64", "tensorflow-intel", "tensorflow-macos", "tf-nightly")


@provide("command", "stand-in")
def main(argv: list[str]) -> int:
    """Write a tiny wheel named `tensorflow`, which meets pip's requirements and makes the import give oprack."""
    parser = argparse.ArgumentParser(prog="oprack stand-in", description=main.__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder for the wheel")
    parser.add_argument("--name", choices=_NAMES, default=_NAMES[0], help="the distribution that it stands in for")
    args = parser.parse_args(argv)
    try:
        print(_write_wheel(args.output, args.name))
    except OSError as error:
        raise errors.FailedPreconditionError(f"cannot write a wheel in {args.output}: {error.strerror}") from None
    return 0


def _write_wheel(folder: Path, name: str) -> Path:
    version = oprack.version.VERSION + _LABEL
    stem = f"{name.replace('-', '_')}-{version}"
    description = (SITE / f"tensorflow-{version}.dist-info/METADATA").read_text("utf-8")
    files = {
        "tensorflow.py": (SITE / "tensorflow.py").read_text("utf-8"),
        f"{stem}.dist-info/METADATA": description.replace("Name: tensorflow", f"Name: {name}\nRequires-Dist: oprack"),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nGenerator: oprack\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(_record_row(path, text.encode()) for path, text in files.items()) + f"{record},,\n"
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{stem}-py3-none-any.whl"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        with zipfile.ZipFile(Path(scratch, target.name), "w") as wheel:
            for path, text in files.items():
                entry = zipfile.ZipInfo(path)
                entry.external_attr = 0o100644 << 16
                wheel.writestr(entry, text)
        os.replace(Path(scratch, target.name), target)
    return target


def _record_row(path: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(data)}\n"


@provide("diagnosis", "tensorflow")
def diagnose() -> Iterator[tuple[str, str]]:
    found = [(name, each.version) for name in _NAMES for each in metadata.distributions(name=name)]
    ours = [name for name, version in found if version.endswith(_LABEL)]
    real = [f"{name} {version}" for name, version in found if not version.endswith(_LABEL)]
    if ours and real:
        yield "tensorflow", (
            f"CLASH: both oprack's stand-in and the real {real[0]} are here, and the order of sys.path decides "
            "which a program gets; uninstall one"
        )  # fmt: skip
    elif ours:
        yield "tensorflow", f"oprack's stand-in is installed; `pip uninstall {ours[0]}` removes it"
    elif real:
        yield "tensorflow", f"the real {real[0]} is installed; `oprack exec` runs a program on oprack even so"
    else:
        yield "tensorflow", "not installed; `oprack exec` or `oprack stand-in` runs programs that import it"
