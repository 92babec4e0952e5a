"""`Checkpoint` and its options."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import oprack
from oprack import raw_ops
from oprack.pack import export, provided
from oprack.pack.runtime import SymbolicTensor, unobserved
from oprack.pack.tracking import AutoTrackable, Node, edges_of, is_trackable, state_of, walk
from oprack_train.checkpoint.listing import AnyPath, Listing, as_text, gfile, log
from oprack_train.checkpoint.restoring import Restoration
from oprack_train.checkpoint.status import Status

_THIS_HOST = re.compile(r"/job:localhost|/replica:0|/task:0")


@export("train.CheckpointOptions")
@dataclass
class CheckpointOptions:
    """How to save or restore.

    With `enable_async`, a save returns once it has the values, and a thread writes them. Each write callback is called
    after the files are whole, with their prefix if it takes an argument. A checkpoint is always one shard, whatever the
    sharding callback.
    """

    experimental_io_device: str | None = None
    experimental_enable_async_checkpoint: bool = False
    experimental_write_callbacks: Sequence[Callable[..., object]] | None = None
    enable_async: bool = False
    experimental_skip_slot_variables: bool = False
    experimental_sharding_callback: Any = None

    def _device(self) -> AbstractContextManager[Any]:
        name = _THIS_HOST.sub("", self.experimental_io_device or "")
        if "/job:" in name or "/task:" in name or "/replica:" in name:
            raise ValueError(f"experimental_io_device must be on this host, not {self.experimental_io_device!r}")
        return oprack.device(name) if name else nullcontext()


@export("train.Checkpoint")
class Checkpoint(AutoTrackable):
    """Saves and restores the variables, tables and optimizers under its attributes, which the keywords set.

    With `root`, the checkpoint is of that object itself, with the keywords added to its attributes.
    """

    _writing: Future[None] | None = None
    _writer = 0  # The process whose thread that is. A forked child would wait for it for ever.

    def __init__(self, root: Any = None, **objects: Any) -> None:
        held = {} if root is None else dict(edges_of(root))
        for name, item in (objects if root is None else {"root": root, **objects}).items():
            if not is_trackable(item):
                raise ValueError(f"{name} is a {type(item).__name__}, which holds no variables; make it a Variable")
            if held.get(name, item) is not item:
                raise ValueError(f"root has another {name} already")
            setattr(self, name, item)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value  # Also `save_counter`, which has no setter.
        self._children_changed()

    @property
    def save_counter(self) -> Any:
        """A variable that counts the calls of `save`, and is saved too."""
        if "save_counter" not in vars(self):
            counter = oprack.Variable(0, trainable=False, name="save_counter", dtype=oprack.int64)
            self.__setattr__("save_counter", counter)
        return vars(self)["save_counter"]

    def save(self, file_prefix: AnyPath, options: CheckpointOptions | None = None) -> str:
        """Write `file_prefix-N`, where N counts the saves, and make it the latest of its directory. Returns it."""
        prefix = f"{as_text(file_prefix)}-{self._count_save()}"

        def then_list(write: Callable[[], None]) -> None:
            write()
            Listing(prefix, [prefix]).write(os.path.dirname(prefix))

        return self._write(prefix, options, then_list)

    def write(self, file_prefix: AnyPath, options: CheckpointOptions | None = None) -> str:
        """Write a checkpoint under exactly this prefix, and return it. This also works inside a function."""
        return self._write(as_text(file_prefix), options, lambda write: write())

    def restore(self, save_path: AnyPath | None, options: CheckpointOptions | None = None) -> Status:
        """Restore what `save` wrote, or the variables of a saved model's folder. None restores nothing."""
        if save_path is not None:
            self.sync()
            inner = os.path.join(as_text(save_path), "variables", "variables")
            if gfile().isdir(save_path) and gfile().exists(f"{inner}.index"):
                save_path = inner
        self._require_eager("restore", self.save_counter)
        return self.read(save_path, options)

    def read(self, save_path: AnyPath | None, options: CheckpointOptions | None = None) -> Status:
        """Restore what `write` wrote. If that fails, no variable has changed."""
        if save_path is None:
            return Status(None, self._state)
        self.sync()
        self._require_eager("read", oprack.Variable(0))
        options = options or CheckpointOptions()
        roots = [self, vars(self)["root"]] if "root" in vars(self) else [self]
        with options._device():
            return Status(Restoration(as_text(save_path), roots, options.experimental_skip_slot_variables), self._state)

    def sync(self) -> None:
        """Wait for an asynchronous write, and raise its error if it failed."""
        if (writing := self._writing) and self._writer == os.getpid():
            error = writing.exception()  # If this wait is interrupted, the next one still knows of the write.
            vars(self)["_writing"] = None
            if error:
                raise error

    def _count_save(self) -> int:
        self.sync()
        self._require_eager("save", self.save_counter)
        return int(self.save_counter.assign_add(1))

    def _write(
        self, prefix: str, options: CheckpointOptions | None, around: Callable[[Callable[[], None]], None]
    ) -> str:
        """`around(write)` calls `write`, which writes the files, and does the bookkeeping before and after."""
        self.sync()
        options = options or CheckpointOptions()
        device, tensors = options._device(), provided("format", "object_graph")(self._graph())
        callbacks = list(options.experimental_write_callbacks or ())
        is_async = options.enable_async or options.experimental_enable_async_checkpoint
        if (is_async or callbacks) and any(isinstance(tensor, SymbolicTensor) for tensor in tensors.values()):
            raise NotImplementedError("inside a function, a write cannot be asynchronous or have callbacks")

        def write_files() -> None:
            with device:
                parts = [""] * len(tensors)
                raw_ops.SaveV2(
                    prefix=prefix, tensor_names=[*tensors], shape_and_slices=parts, tensors=[*tensors.values()]
                )
            tensors.clear()  # Variables can be updated in place again.

        def write() -> None:
            around(write_files)
            for callback in callbacks:
                callback(*[prefix][: len(signature(callback).parameters)])

        if is_async:
            executor = ThreadPoolExecutor(1, "checkpoint")  # Python waits for it at exit.
            vars(self)["_writer"] = os.getpid()
            writing = vars(self)["_writing"] = executor.submit(write)
            writing.add_done_callback(partial(_log_failure, prefix))
            executor.shutdown(wait=False)
        else:
            write()
        return prefix

    def _graph(self) -> list[Node]:
        root = vars(self).get("root", self)
        own = {} if root is self else self._trackable_children()
        return walk(root, state_of, extra=lambda item: own if item is root else {})

    def _state(self) -> dict[str, Any]:
        with unobserved():
            return {node.path: node.value for node in self._graph() if state_of(node.value)}

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        return dict(sorted(super()._trackable_children().items(), key=lambda item: item[0]))

    @staticmethod
    def _require_eager(method: str, variable: Any) -> None:
        if isinstance(variable.value(), SymbolicTensor):
            raise NotImplementedError(f"Checkpoint.{method} would run only once, while tracing; call it outside")


def _log_failure(prefix: str, writing: Future[None]) -> None:
    """The program may end before anything asks for the error."""
    if error := writing.exception():
        log.error("could not save %s: %s", prefix, error)
