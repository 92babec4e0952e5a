"""Decorators that change how a function is differentiated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from oprack import _ops
from oprack._autodiff.custom import with_gradient
from oprack._autodiff.recorder import Recorder
from oprack._autodiff.tape import GradientTape
from oprack._contracts.staging import converted, is_tracing
from oprack._dispatch.interceptors import interceptors
from oprack._structure import tree
from oprack._values.convert import convert
from oprack._values.tensor import Tensor


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function, so that tapes keep its arguments alone, and run it again for its gradient.

    That saves the memory of its intermediate results. Gradients reach its arguments and the variables that it reads,
    but no tensor that it closes over. It must compute the same each time, so random ops in it must be stateless.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        leaves, treedef = tree.flatten((args, kwargs), expand_composites=True)
        places = [at for at, leaf in enumerate(leaves) if isinstance(leaf, Tensor)]

        def run(*tensors: Tensor) -> Any:
            replaced = dict(zip(places, tensors))
            args, kwargs = treedef.unflatten(replaced.get(at, leaf) for at, leaf in enumerate(leaves))
            return (converted(f) if is_tracing() else f)(*args, **kwargs)

        def forward(*tensors: Tensor) -> Any:
            def gradient(*upstream: Any, variables: Any = ()) -> Any:
                copies = [_ops.named("Identity")(input=x) for x in tensors]  # One tensor may be passed twice.
                with GradientTape(watch_accessed_variables=False) as tape:
                    tape.watch([copies, variables])
                    results = [convert(x) for x in tree.leaves(run(*copies), expand_composites=True) if x is not None]
                pairs = [(result, grad) for result, grad in zip(results, upstream) if grad is not None]
                grads = tape.gradient([y for y, _ in pairs], [copies, variables], [grad for _, grad in pairs])
                return grads if variables else grads[0]

            with _tapes_paused():
                return run(*tensors), gradient

        return with_gradient(forward, [leaves[at] for at in places], {})

    return decorated


@contextmanager
def _tapes_paused() -> Iterator[None]:
    with ExitStack() as stack:
        for recorder in interceptors():
            if isinstance(recorder, Recorder):
                stack.callback(setattr, recorder, "recording", recorder.recording)
                recorder.recording = False
        yield


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function, so that each result's gradient goes unchanged to the argument in the same position."""

    def gradient(*upstream: Any, variables: Any = ()) -> Any:
        return (upstream, [None] * len(variables)) if variables else upstream

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        return with_gradient(lambda *args: (f(*args, **kwargs), gradient), args, {})

    return decorated
