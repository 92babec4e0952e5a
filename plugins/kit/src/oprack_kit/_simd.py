"""Gives a pack its own copy of the SIMD layer, so that a later release of oprack cannot break its build."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from oprack import errors

FOLDER = "oprack_simd"  # It stands beside the pack's kernels.h.
_INSTRUCTION_SETS = "avx2", "avx512", "neon", "portable"


def layer() -> dict[str, bytes]:
    """Return the files of the layer, and of its build for each instruction set, by their paths in a package."""
    spec = find_spec("oprack_cpu")
    sources = Path(spec.origin).with_name("csrc") if spec and spec.origin else None
    if sources is None or not sources.is_dir():
        raise errors.NotFoundError("the SIMD layer comes with the pack 'cpu': install oprack-cpu")
    ours = Path(__file__).with_name("simd")
    targets = [f"targets/{name}.c" for name in _INSTRUCTION_SETS]
    parts = [(sources, name) for name in ("oprack.h", "common.h", "types.h", "simd/*.h", *targets)] + [(ours, "*.[ch]")]
    return {
        f"{FOLDER}/{path.relative_to(root).as_posix()}": path.read_bytes()
        for root, pattern in parts
        for path in sorted(root.glob(pattern))
    }


def write_layer(package: Path) -> list[Path]:
    """Write the layer into a package, and return its C files."""
    files = {package / name: contents for name, contents in layer().items()}
    for path, contents in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
    return [path for path in files if path.suffix == ".c"]
