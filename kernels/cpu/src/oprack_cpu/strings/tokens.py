"""TensorFlow Text's ops that only their names, which are no names in C, keep from being rows of kernels.def."""

from __future__ import annotations

from functools import partial

from oprack.pack.runtime import Plan
from oprack_cpu.strings._front import PrivateCall, Run, front


@front("TFText>WhitespaceTokenizeWithOffsetsV2")
def split_at_spaces(plan: Plan) -> Run:
    return partial(PrivateCall("_SplitAtSpaces"), None)


@front("TFText>FastWordpieceDetokenize")
def join_pieces(plan: Plan) -> Run:
    return partial(PrivateCall("_JoinPieces"), None)
