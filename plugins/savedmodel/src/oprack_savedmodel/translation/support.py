"""Says which packs a model's ops come from, and what the missing ones are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from oprack import errors
from oprack.pack.runtime import find_op, home_of
from oprack_savedmodel.translation.frames import STRUCTURAL
from oprack_savedmodel.translation.selection import Selection
from oprack_savedmodel.translation.step import NEEDS

_NOT_IMPLEMENTED = "later"
_CALLBACKS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_FOREIGN = {
    "|".join(_CALLBACKS): "calls Python code that the file does not hold, and a model may not run Python",
    r"XlaCallModule": "a program compiled for XLA, as JAX exports it; it needs XLA to run",
    r"_?Xla.*|.*TPU.*": "for XLA or TPUs; export the model for the CPU",
    r"Cudnn.*": "for NVIDIA GPUs only; export the model for the CPU",
    r"TRTEngineOp": "a TensorRT engine; use the model from before its conversion",
    r"TFText>.*|Sentencepiece.*|.*Tokenize.*|RegexSplit.*|CaseFoldUTF8|NormalizeUTF8.*": "from TensorFlow Text",
    r"SimpleML.*": "from TensorFlow Decision Forests",
    r"Addons>.*": "from TensorFlow Addons",
    r"IO>.*": "from TensorFlow I/O",
    r"TFLite_.*": "for LiteRT only; export the model without its LiteRT post-processing",
}


def packs_of(ops: Iterable[str]) -> list[str]:
    """Name the first-party packs that have these ops of a file."""
    homes = {home_of("op", needed) for op in ops if op not in _CALLBACKS for needed in _translated(op)}
    return sorted(home for home in homes if home and home != _NOT_IMPLEMENTED)


def other_packs_of(ops: Iterable[str]) -> list[str]:
    """Name the installed third-party packs that define these ops."""
    providers = {find_op(needed).provider for op in ops if not _obstacle(op) for needed in _translated(op)}
    return sorted(provider for provider in providers if not home_of("pack", provider))


def missing(ops: Iterable[str]) -> dict[str, str]:
    """Return the reason for each of these ops that cannot run."""
    return {op: reason for op in sorted(ops) if (reason := _obstacle(op))}


def install_line(packs: Iterable[str]) -> str:
    return f"pip install 'oprack[{','.join(sorted(packs))}]'"


def require_ops(selections: Iterable[Selection]) -> None:
    """Raise one error for all the ops that are missing, unless each is in a branch that may never be taken."""
    selections = list(selections)
    reasons = missing({op for selection in selections for op in selection.ops})
    if any(not selection.required.isdisjoint(reasons) for selection in selections):
        raise refusal(reasons)


def refusal(reasons: Mapping[str, str]) -> errors.OpError:
    grouped = defaultdict(list)
    for op, reason in reasons.items():
        grouped[reason].append(op)
    lines = [f"  {', '.join(ops)}: {reason}" for reason, ops in grouped.items()]
    if packs := packs_of(reasons):
        lines.append(f"To add the packs: {install_line(packs)}")
    error = errors.NotFoundError if all(packs_of([op]) for op in reasons) else errors.UnimplementedError
    return error("\n".join(["the model needs ops that are not available:", *lines]))


def _translated(op: str) -> Iterable[str]:
    return ("If",) if op in STRUCTURAL else NEEDS.get(op, (op,))


def _obstacle(op: str) -> str | None:
    for needed in _translated(op):
        # Internal ops trust their attrs, so a file may not name them.
        if needed in _CALLBACKS or needed.startswith("_"):
            return _describe(needed)
        try:
            find_op(needed)
        except errors.OpError as error:
            home = home_of("op", needed)
            return error.message.removeprefix(f"{needed} is ") if home and home != _NOT_IMPLEMENTED else _describe(op)
    return None


def _describe(op: str) -> str:
    for pattern, description in _FOREIGN.items():
        if re.fullmatch(pattern, op):
            return description
    whose = "in TensorFlow, but not in oprack" if home_of("op", op) else "unknown to oprack, perhaps another library's"
    return f"{whose}; oprack.pack.define can add an op"
