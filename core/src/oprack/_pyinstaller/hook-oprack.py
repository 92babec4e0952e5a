"""Names the packs' files for PyInstaller, which follows only import statements."""

from pathlib import Path

from PyInstaller.utils.hooks import copy_metadata  # type: ignore

from oprack._registry.catalogue import homes
from oprack._registry.registry import registry

hiddenimports = ["_cffi_backend"]
datas: list[tuple[str, str]] = []
binaries: list[tuple[str, str]] = []
module_collection_mode: dict[str, str] = {}


def collect(package: str, folder: Path) -> None:
    module_collection_mode[package] = "py"  # An index is checked against its pack's source.
    for path in folder.rglob("*"):
        place = Path(*package.split("."), path.relative_to(folder))
        if path.suffix == ".py":
            parts = place.parent.parts if path.stem == "__init__" else place.with_suffix("").parts
            if all(part.isidentifier() for part in parts):
                hiddenimports.append(".".join(parts))
        elif path.is_file() and path.suffix not in (".pyc", ".pyi"):
            is_library = path.suffix in (".so", ".dylib", ".dll", ".pyd")
            (binaries if is_library else datas).append((str(path), str(place.parent)))


collect("oprack", Path(__file__).parents[1])
for pack in registry.packs.values():
    if pack.folder and not pack.disabled:
        collect(pack.package, Path(pack.folder))
        if pack.name not in homes("pack"):
            datas += copy_metadata(pack.distribution)
