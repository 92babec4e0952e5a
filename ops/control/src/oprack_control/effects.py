"""Assertions, printing, the clock, and ops that stand in for nothing."""

import logging
import sys
import time
import weakref
from collections.abc import Sequence

import numpy as np

from oprack import DType, errors
from oprack.pack import VALUES, Array, Checked, Ints, check_file_access, define, require, scalar, together
from oprack.pack.runtime import Call
from oprack_control.elements import zeros
from oprack_control.functions import is_true

nothing = together(
    define("NoOp()", "Does nothing; graphs use it to wait for other nodes."),
    define("ControlTrigger()", "Does nothing, even on a branch that is not taken."),
)
nothing.kernel(lambda: None)

assert_ = define(
    "Assert(condition: bool, data: *T; summarize: int = 3)",
    "Fails if the condition is false, showing the first elements of the data.",
    stateful=True,
)


@assert_.kernel
def assert_kernel(condition: Array, data: Sequence[Array], summarize: int) -> None:
    if not scalar("condition", condition):
        raise errors.InvalidArgumentError("assertion failed: " + " ".join(_show(x, summarize) for x in data))


def _show(array: Array, summarize: int) -> str:
    items = array.ravel()[: summarize if summarize >= 0 else None]
    words = [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items]
    return f"[{' '.join(words)}{'...' * (len(items) < array.size)}]"


print_through = define(
    "Print(input: T, data: *U; message: string = '', first_n: int = -1, summarize: int = 3) -> output: T",
    "Returns its input, and prints a message and the data to stderr: each time, or only the first `first_n`.",
    stateful=True,
)
print_through.check(lambda input, call: Checked(input.shape, key=call.general()))
print_through.gradient("input")(lambda grad: grad)
_printed: weakref.WeakKeyDictionary[Call, int] = weakref.WeakKeyDictionary()


@print_through.kernel(widen=False)
def print_through_kernel(
    input: Array, data: Sequence[Array], message: str, first_n: int, summarize: int, key: Call
) -> Array:
    _printed[key] = count = _printed.get(key, 0) + 1
    if first_n < 0 or count <= first_n:
        print(message + "".join(_show(x, summarize) for x in data), file=sys.stderr, flush=True)
    return input


print_ = define(
    "PrintV2(input: string; output_stream: string = 'stderr', end: bytes = '\\n')",
    "Prints a string to stdout, stderr, log(info), log(warning), log(error), or the end of a file://path.",
    stateful=True,
)
LOG_LEVELS = {"log(info)": logging.INFO, "log(warning)": logging.WARNING, "log(error)": logging.ERROR}


@print_.kernel
def print_kernel(input: Array, output_stream: str, end: bytes) -> None:
    line = scalar("input", input) + end
    if output_stream.startswith("file://"):
        path = output_stream.removeprefix("file://")
        check_file_access(path, write=True)
        try:
            with open(path, "ab") as file:
                file.write(line)
        except OSError as error:
            raise errors.FailedPreconditionError(f"cannot append to {path}: {error.strerror}") from None
    elif output_stream in LOG_LEVELS:
        logging.getLogger("oprack").log(LOG_LEVELS[output_stream], "%s", input.item().decode(errors="replace"))
    else:
        require(output_stream in ("stdout", "stderr"), f"output_stream cannot be {output_stream!r}")
        print(line.decode(errors="replace"), end="", file=getattr(sys, output_stream), flush=True)


timestamp = define("Timestamp() -> ts: float64", "The seconds since the start of 1970, UTC.", stateful=True)
timestamp.check(lambda: ())
timestamp.kernel(lambda: time.time())

to_bool = define(
    "ToBool(input: T) -> output: bool",
    "Says whether a scalar is neither zero nor '', or another tensor is not empty.",
    T=VALUES,
)
to_bool.check(lambda: ())
to_bool.kernel(lambda input: is_true(input))

device_index = define(
    "DeviceIndex(; device_names: list[string]) -> index: int32",
    "The position of CPU among the device types, or their number if it is not there.",
    stateful=True,
)
device_index.check(lambda: ())
device_index.kernel(lambda device_names: [*device_names, "CPU"].index("CPU"))

fake_param = define(
    "FakeParam(; dtype: type, shape: shape) -> output: dtype",
    "A tensor for a branch to return when nothing will read it.",
)
fake_param.check(lambda shape: [size or 0 for size in shape or ()])


@fake_param.kernel
def fake_param_kernel(dtype: DType, output_shape: Ints) -> Array:
    return zeros(output_shape, dtype) if dtype in VALUES else np.full(output_shape, None)
