"""Constants, placeholders, and the ops that only pass a value on."""

from collections.abc import Sequence

from oprack import errors
from oprack.pack import require
from oprack_graph.ir import Node
from oprack_savedmodel.translation.step import Absent, Item, Ref, Step, rule

CONSTANTS = ("Const", "HostConst")


@rule(*CONSTANTS)
def constant(step: Step) -> Sequence[Item]:
    source, translator = step.source, step.translator
    require("value" in source.attrs, "Const: the attr value is missing")
    tensor = translator.constant(step.scope, source.name, source.attrs["value"].tensor)
    return [step.graph.constant(tensor, source.name)]


@rule("Placeholder", "PlaceholderV2")
def placeholder(step: Step) -> Sequence[Item]:
    raise errors.InvalidArgumentError(f"the placeholder {step.source.name!r} must be fed a value")


@rule("NoOp", "ControlTrigger")
def nothing(step: Step) -> Sequence[Item]:
    return []


@rule("Identity")
def identity(step: Step) -> Sequence[Item]:
    # A variable's `read` node shares its memory, so what uses it sees the updates that came before.
    if step.source.name.endswith("/read") and len(step.inputs) == 1 and isinstance(step.inputs[0], Ref):
        return step.inputs
    return step.inputs if step.inputs and isinstance(step.inputs[0], Absent) else step.values(1)


@rule("PlaceholderWithDefault", "LoopCond", "NextIteration", "Copy", "CopyHost", "XlaSharding")
@rule("DebugIdentity", "DebugIdentityV2", "DebugIdentityV3", "DebugGradientIdentity")
def pass_on(step: Step) -> Sequence[Item]:
    return step.values(1)


@rule("Squeeze", needs=["Squeeze"])
def squeeze(step: Step) -> Node:
    """The one op whose attr has another name in files than in Python."""
    return step.add_as("Squeeze", axis=step.source.attr("squeeze_dims", []))


@rule("BatchFunction")
def unbatched(step: Step) -> Node:
    """A server gathers requests into batches here. One request is a plain call."""
    require("f" in step.functions, "BatchFunction: the attr f is missing")
    return step.graph.call(step.functions["f"], step.values(len(step.inputs)), step.source.name)
