"""The page that lists every op."""

from oprack import pack
from oprack.pack import Op, TypeSet
from oprack.pack.runtime import kernels_of, rules_of

TYPE_SETS = ("ANY", "VALUES", "NUMBERS", "REALS", "INTEGERS", "FLOATS", "COMPLEX", "SIGNED", "UNSIGNED", "QUANTIZED")

REFERENCE_HEAD = """\
# Ops

Each op is a function in `oprack.raw_ops` that takes keywords. [Defining ops](packs.md) explains the signatures and
the names of the type sets, and `oprack explain OP` shows which kernel serves a call. `tools/generate_tables.py`
writes this page.
"""


def reference(ops: list[Op], packs: set[str]) -> str:
    lines = [REFERENCE_HEAD]
    for name in sorted({op.provider for op in ops}):
        lines += [f"## {name}", "", "| Op | Types | Kernels | Gradient |", "| --- | --- | --- | --- |"]
        for op in (op for op in ops if op.provider == name):
            types = "<br>".join(f"{attr}: {_spell(allowed)}" for attr, allowed in op.signature.types.items())
            kernels = sorted({kernel.language for kernel in kernels_of(op.name) if kernel.provider in packs})
            gradient = "yes" if any(rule.function for rule in rules_of(op.name)) else ""
            doc = op.doc.replace("<", "&lt;").replace("*", r"\*")
            cells = [f"`{op.signature.text}`<br>{doc}", types, ", ".join(reversed(kernels)), gradient]
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def _spell(allowed: TypeSet) -> str:
    left, words = list(allowed), []
    for name in TYPE_SETS:
        if all(dtype in left for dtype in getattr(pack, name)):
            left = [dtype for dtype in left if dtype not in getattr(pack, name)]
            words.append(name)
    return ", ".join([*words, *map(str, left)])
