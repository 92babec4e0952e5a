"""Compares API functions with TensorFlow's, on the cases in api_cases/.

Each case runs eagerly, and traced with static shapes, unknown sizes and unknown ranks; its gradient is taken eagerly
and traced. Traced results must have static shapes that are right, and at least as known as TensorFlow's. A mode that
TensorFlow refuses is only counted.
"""

from __future__ import annotations

import argparse
import importlib
import inspect
import linecache
import os
import pkgutil
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import api_cases
import numpy as np
from api_cases import MODES, Case
from compare import TOLERANCES

import oprack

TRACED_SHAPES: dict[str, Callable[[tuple[int, ...]], Any]] = {
    "static": list,
    "sizes": lambda shape: [None] * len(shape),
    "rank": lambda shape: None,
    "traced_gradient": lambda shape: [None] * len(shape),
}


@dataclass
class Leaf:
    """One result. A value that is no tensor has no type, and a result of an eager call no static shape."""

    value: Any
    dtype: str | None = None
    static: list[int | None] | None = None


def leaves(tf: Any, result: Any) -> list[Any]:
    """Take a result apart, into tensors and plain Python values."""
    kinds = {kind.__name__ for kind in type(result).__mro__}
    if "RaggedTensor" in kinds:
        result = ["ragged", result.flat_values, *result.nested_row_splits]
    elif "SparseTensor" in kinds:
        result = ["sparse", result.indices, result.values, result.dense_shape]
    elif "TensorShape" in kinds:
        return [None if result.rank is None else str(result.as_list())]
    elif "DType" in kinds:
        return [result.name]
    elif isinstance(result, Mapping):
        result = sorted(result.items(), key=lambda item: item[0])
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in leaves(tf, item)]
    return [tf.convert_to_tensor(result) if tf.is_tensor(result) else result]


def gradients(tf: Any, function: Callable[..., Any], *inputs: Any) -> list[Any]:
    """Differentiate a weighted sum of the results. A gradient of None counts as zeros."""
    sources = [x for x in inputs if x.dtype.is_floating or x.dtype.is_complex]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        totals = []
        for y in leaves(tf, function(*inputs)):
            if tf.is_tensor(y) and (y.dtype.is_floating or y.dtype.is_complex):
                weights = tf.cos(tf.cast(tf.range(tf.size(y)) + len(totals), tf.float32))
                totals.append(tf.reduce_sum(tf.reshape(y, [-1]) * tf.cast(weights, y.dtype)))
    if not totals:
        return []
    found = tape.gradient(totals, sources)
    return [tf.zeros_like(x) if grad is None else tf.convert_to_tensor(grad) for x, grad in zip(sources, found)]


def run(tf: Any, case: Case, mode: str) -> list[Leaf]:
    arrays = case.function.__defaults__ or ()
    inputs, function = [tf.constant(array) for array in arrays], partial(case.function, tf)
    if mode.endswith("gradient"):
        function = partial(gradients, tf, function)
    if mode not in TRACED_SHAPES:
        found = leaves(tf, function(*inputs))
        return [Leaf(y.numpy(), y.dtype.name) if tf.is_tensor(y) else Leaf(y) for y in found]
    traced: list[Any] = []

    def body(*symbols: Any) -> list[Any]:
        traced[:] = leaves(tf, function(*symbols))
        return [y for y in traced if tf.is_tensor(y)]

    specs = [tf.TensorSpec(TRACED_SHAPES[mode](tuple(x.shape)), x.dtype) for x in inputs]
    values = iter(tf.function(body, input_signature=specs, autograph=False)(*inputs))
    return [
        Leaf(next(values).numpy(), y.dtype.name, None if y.shape.rank is None else y.shape.as_list())
        if tf.is_tensor(y)
        else Leaf(y)
        for y in traced
    ]


def knows(ours: list[int | None] | None, theirs: list[int | None]) -> bool:
    return ours is not None and all(a is not None or b is None for a, b in zip(ours, theirs))


def difference(case: Case, mode: str, ours: Leaf, theirs: Leaf) -> str | None:
    a, b = (np.asarray(leaf.value, object if leaf.dtype == "string" else None) for leaf in (ours, theirs))
    if (ours.dtype, a.shape) != (theirs.dtype, b.shape):
        return f"{ours.dtype}{a.shape}, but TensorFlow has {theirs.dtype}{b.shape}"
    if not oprack.TensorShape(ours.static).is_compatible_with(a.shape):
        return f"the static shape {ours.static} is wrong for {a.shape}"
    is_sound = theirs.static is not None and oprack.TensorShape(theirs.static).is_compatible_with(b.shape)
    if mode != "traced_gradient" and is_sound and not knows(ours.static, theirs.static):
        return f"the static shape is {ours.static}, but TensorFlow knows {theirs.static}"
    if not case.values:
        return None
    if tolerance := case.tolerance or TOLERANCES.get(theirs.dtype or b.dtype.name):
        a, b = (x.astype(np.complex128 if np.iscomplexobj(b) else np.float64) for x in (a, b))
        scale = np.abs(b[np.isfinite(b)]).max(initial=0)
        wrong = ~np.isclose(a, b, tolerance, tolerance * max(scale, 1e-3) / 10, equal_nan=True)
    else:
        wrong = np.asarray(a != b)
    return f"{a[wrong][:3]}, but TensorFlow has {b[wrong][:3]}" if wrong.any() else None


def verdict(tensorflow: Any, case: Case, mode: str, verbose: bool) -> str:
    try:
        theirs = run(tensorflow, case, mode)
    except Exception as error:
        if mode != "eager":
            return "refused"
        if not case.raises:
            return f"TensorFlow refuses the case: {error!r}"
    else:
        if case.raises:
            return "TensorFlow accepts the case"
    try:
        ours = run(oprack, case, mode)
    except Exception as error:
        if case.raises and not isinstance(error, AttributeError | NameError):
            return "agrees"
        if verbose:
            traceback.print_exc()
        return f"we raise {type(error).__name__}: {error}"
    if case.raises:
        return "we accept what TensorFlow refuses"
    if len(ours) != len(theirs):
        return f"{len(ours)} results, but TensorFlow has {len(theirs)}"
    differences = enumerate(map(partial(difference, case, mode), ours, theirs))
    return next((f"result {place}: {text}" for place, text in differences if text), "agrees")


def cases(areas: list[str] | None, words: list[str]) -> Iterator[tuple[str, str, Case]]:
    """Yield the place and the first line of each case that has one of the words in its source."""
    for module in pkgutil.iter_modules(api_cases.__path__):
        if areas and module.name not in areas:
            continue
        api_cases.reseed()
        for item in importlib.import_module(f"api_cases.{module.name}").CASES:
            case = item if isinstance(item, Case) else Case(item)
            code = inspect.unwrap(case.function).__code__
            line = linecache.getline(code.co_filename, code.co_firstlineno).strip()
            source = line if code.co_name == "<lambda>" else inspect.getsource(code)
            if not words or any(word in source or word in code.co_names for word in words):
                yield f"{module.name}.py:{code.co_firstlineno}", line, case


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only cases whose source has one of these")
    parser.add_argument("--area", action="append", help="only this module of api_cases; may be repeated")
    parser.add_argument("--mode", action="append", choices=MODES, help="only this mode; may be repeated")
    parser.add_argument("--verbose", "-v", action="store_true", help="show the tracebacks of our errors")
    arguments = parser.parse_args()
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")
    tensorflow = importlib.import_module("tensorflow")
    tensorflow.get_logger().setLevel("ERROR")
    tensorflow.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # Half of its time.
    counts: Counter[str] = Counter()
    for place, line, case in cases(arguments.area, arguments.words):
        counts["cases"] += 1
        inputs = [np.asarray(array) for array in case.function.__defaults__ or ()]
        skipped = {*case.skip, *(MODES[1:] if case.raises else ()), *(() if inputs else ("sizes", "rank"))}
        if not any(x.dtype.kind in "fcV" for x in inputs):
            skipped |= {"gradient", "traced_gradient"}
        faults: dict[str, list[str]] = {}
        for mode in (mode for mode in arguments.mode or MODES if mode not in skipped):
            with np.errstate(all="ignore"):
                found = verdict(tensorflow, case, mode, arguments.verbose)
            counts[found if found in ("agrees", "refused") else "DIFFERENT"] += 1
            if found not in ("agrees", "refused"):
                faults.setdefault(" ".join(found.split())[:240], []).append(mode)
                if mode == "eager":
                    break
        if faults:
            print(f"DIFFERENT {place}: {line}", *(f"    {', '.join(m)}: {f}" for f, m in faults.items()), sep="\n")
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    return 1 if counts["DIFFERENT"] or not counts["cases"] else 0


if __name__ == "__main__":
    sys.exit(main())
