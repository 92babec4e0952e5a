"""Writes what is generated from the first-party packs: the core's catalogue, the stubs and the op reference."""

import argparse
import os
import sys

from generators.catalogue import CATALOGUE, ROOT, catalogue, homes
from generators.name_stubs import STUB_PACKAGE, name_stubs
from generators.op_stubs import op_stubs
from generators.reference import reference

from oprack.pack.runtime import find_op


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    check = parser.parse_args().check
    table = homes()
    ops = [find_op(name) for name in sorted(table["op"])]
    texts = {
        CATALOGUE: catalogue(table),
        ROOT / "core/src/oprack/raw_ops.pyi": op_stubs([op for op in ops if op.name.isidentifier()]),
        ROOT / "docs/ops.md": reference(ops, set(table["pack"])),
        **name_stubs(),
    }
    stale = [path for path, text in texts.items() if not path.exists() or path.read_text("utf-8") != text]
    stale += [path for path in STUB_PACKAGE.rglob("*.pyi") if path not in texts]
    for path in stale:
        if check:
            print(f"{path.relative_to(ROOT)} is stale; run `make index`")
        elif path in texts:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".tmp").write_text(texts[path], "utf-8")
            os.replace(path.with_suffix(".tmp"), path)
            print(f"wrote {path.relative_to(ROOT)}")
        else:
            path.unlink()
            print(f"removed {path.relative_to(ROOT)}")
    return 1 if stale and check else 0


if __name__ == "__main__":
    sys.exit(main())
