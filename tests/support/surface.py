"""Lists the public surface, a line for each name. `python tests/support/surface.py` adds new lines to the listing.

It never removes one: what was released stays. docs/architecture.md says what the lines promise.
"""

import argparse
import ast
import importlib
import inspect
import json
import re
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, Protocol
from unittest import mock

import oprack
from oprack._cli.main import _BUILT_IN, main
from oprack.pack import TypeSet
from oprack.pack.runtime import find_op

ROOT = Path(__file__).parents[2]
LISTING = ROOT / "tests/public_surface.txt"

# Each is public with the names in its `__all__`, or if it has none, with all that have no underscore.
MODULES = [
    "oprack",
    "oprack.config",
    "oprack.config.threading",
    "oprack.errors",
    "oprack.pack",
    "oprack.pack.api",
    "oprack.pack.distribute",
    "oprack.pack.process",
    "oprack.pack.runtime",
    "oprack.pack.staging",
    "oprack.pack.structure",
    "oprack.pack.tracking",
    "oprack_graph.ir",
    "oprack_kit.testing",
]

# Classes that have no public name, of objects that public functions hand out. Only their members are promised.
HANDED_OUT = {
    "<tensor-like>": "oprack._values.operand:Operand",
    "<tensor ref>": "oprack._values.operand:Reference",
    "<RegisterGradient op>": "oprack._autodiff.custom:Operation",
    "<extend>": "oprack._registry.op:Extension",
    "<together>": "oprack._registry.op:Ops",
    "<op signature>": "oprack._registry.signature:Signature",
    "<op argument>": "oprack._registry.signature:Argument",
    "<op attr>": "oprack._registry.signature:Attr",
    "<gradient rule>": "oprack._registry.gradient:Rule",
    "<C kernel>": "oprack._native.kernel:NativeKernel",
    "<C plan>": "oprack._native.kernel:NativePlan",
    "<function>": "oprack_graph.frontend.function:Function",
    "<concrete function>": "oprack_graph.frontend.concrete:ConcreteFunction",
    "<rewrite graph>": "oprack_graph.lowering.rewrite:Draft",
    "<frozen graph>": "oprack_savedmodel.models.graph:LoadedGraph",
    "<v1 model>": "oprack_savedmodel.models.session:SessionModel",
    "<model signature>": "oprack_savedmodel.models.signature:Signature",
    "<model function>": "oprack_savedmodel.models.functions:RestoredFunction",
    "<sparse result>": "oprack_savedmodel.formats.structures:Sparse",
    "<ragged result>": "oprack_savedmodel.formats.structures:Ragged",
    "<v1 operation>": "oprack_compat.v1.graph:Operation",
    "<v1 tensor>": "oprack_compat.v1.graph:GraphTensor",
    "<restore status>": "oprack_train.checkpoint.status:Status",
    "<load_checkpoint>": "oprack_train.checkpoint.reading:CheckpointReader",
    "<checkpoint format>": "oprack_io.checkpoint.reader:CheckpointReader",
    "<filesystem>": "oprack_io.files.protocol:FileSystem",
    "<filesystem reader>": "oprack_io.files.protocol:Reader",
    "<filesystem writer>": "oprack_io.files.protocol:Writer",
    "<gfile.stat>": "oprack_io.gfile:FileStatistics",
    "<profile event>": "oprack_profiler.events:Event",
}

# Named for `isinstance` and annotations. Functions make their instances, so their constructors are private.
NOT_CONSTRUCTED = {
    "oprack.DType",
    "oprack.Tensor",
    "oprack.data.Dataset",
    "oprack.data.Iterator",
    "oprack.distribute.DistributedDataset",
    "oprack.distribute.DistributedIterator",
    "oprack.experimental.Optional",
    "oprack.experimental.RowPartition",
    "oprack.pack.Op",
    "oprack.pack.Spec",
    "oprack.pack.structure.TreeDef",
    "oprack.pack.tracking.State",
    "oprack_graph.ir.GraphFunction",
    "oprack_graph.ir.Node",
    "oprack_graph.ir.Value",
    "oprack_kit.testing.Sample",
}

# Special methods that every object has, or that say how it is built.
_UNREMARKABLE = re.compile(
    r"__(init|post_init|init_subclass|new|slots|name|repr|str|hash|reduce|del|get|(get|set|del)attr|signature)__"
)


@cache
def indexed(kind: str) -> list[str]:
    """The names of one kind that the packs of this repository provide."""
    modules = [json.loads(path.read_text())["modules"] for path in ROOT.glob("[okp]*/*/src/*/index.json")]
    return sorted({name for each in modules for kinds in each.values() for name in kinds.get(kind, ())})


def values() -> dict[str, Any]:
    """Every public function, class and constant, by its full name."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        names = vars(module).get("__all__") or [name for name in vars(module) if not name.startswith("_")]
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in names}
    debugging = [f"debugging.{name}" for name in dir(oprack.debugging)]
    for name in (*indexed("name"), *debugging, *indexed("fallback")):
        try:
            found[f"oprack.{name}"] = attrgetter(name)(oprack)
        except AttributeError:
            assert name in indexed("fallback"), name  # It only gives advice.
    return found


def lines() -> list[str]:
    named = values()
    handed_out = {label: resolve_name(where) for label, where in HANDED_OUT.items()}
    by_length = sorted((named | handed_out).items(), key=lambda item: ("v1.gfile" not in item[0], -len(item[0])))
    labels = {value: name for name, value in by_length if inspect.isclass(value)}
    found = [_describe(name, value, labels) for name, value in named.items()]
    found += [line for cls, label in labels.items() for line in _class_lines(label, cls, labels)]
    found += [f"oprack_io.{resolve_name('oprack_io:FileSystemTests').__name__}"]
    found += [_op_line(name) for name in indexed("op") if not name.startswith("_")]
    return sorted({*found, *_command_lines(), *_variable_lines()})


def _describe(name: str, value: Any, labels: dict[type, str]) -> str:
    if inspect.isclass(value) and value is not Any:
        if fields := getattr(getattr(value, "DESCRIPTOR", None), "fields", None):
            return f"{name} is a protocol buffer with {', '.join(sorted(field.name for field in fields))}"
        if labels[value] != name:
            return f"{name} = {labels[value]}"
        return name + (_parameters(value) if _is_constructed(name, value) else "")
    if inspect.isfunction(value):
        return name + _parameters(value)
    if isinstance(value, TypeSet):
        return f"{name} = {', '.join(sorted(map(str, value)))}"
    is_constant = isinstance(value, int | str | oprack.DType | None)
    return f"{name} = {value!r}" if is_constant else name


def _is_constructed(name: str, cls: type) -> bool:
    if name in NOT_CONSTRUCTED or issubclass(cls, Enum) or Protocol in cls.__bases__:
        return False
    return any(map(inspect.isfunction, [cls.__init__, cls.__new__]))


def _parameters(function: Any, skip: int = 0) -> str:
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    text = str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))
    return re.sub(r"<(?:[^<>]|<\w+>)* at 0x\w+>", "...", text)


def _class_lines(label: str, cls: type, labels: dict[type, str]) -> Iterator[str]:
    """What a class inherits from a listed one is listed there."""
    base = next((base for base in cls.__mro__[1:] if base in labels or base in (tuple, Exception)), None)
    if base:
        yield f"{label} is a {labels.get(base, base.__name__)}"
    inherited = {name for owner in cls.__mro__[1:] if owner in labels for name in _members(owner)}
    for name in {name for owner in cls.__mro__ if owner is cls or owner not in labels for name in _members(owner)}:
        member = inspect.getattr_static(cls, name, None)
        is_same = name in inherited and not (
            name in vars(cls) and _has_other_parameters(member, getattr(base, name, None))
        )
        if is_same or _UNREMARKABLE.match(name) or (name.startswith("_") and not name.endswith("__")):
            continue
        if inspect.isfunction(getattr(member, "__func__", member)) and (name[0] != "_" or name == "__call__"):
            yield f"{label}.{name}{_parameters(getattr(cls, name), skip=inspect.isfunction(member))}"
        else:
            yield f"{label}.{name}"


def _has_other_parameters(method: Any, overridden: Any) -> bool:
    return (
        inspect.isfunction(method) and inspect.isfunction(overridden) and _parameters(method) != _parameters(overridden)
    )


@cache
def _members(cls: type) -> set[str]:
    """Read from the source, which has the attributes of instances too, and nothing that one Python version adds."""
    module = sys.modules.get(cls.__module__)
    if str(cls.__module__).startswith("tensorflow."):  # For Keras, which knows some classes by their module's name.
        ours = [each for name, each in sys.modules.items() if name.startswith("oprack") and "__file__" in vars(each)]
        module = next(
            (each for each in ours if vars(each).get(cls.__name__) is cls and cls.__name__ in _classes(each)), None
        )
    if module is None or not module.__name__.startswith("oprack") or cls.__name__ not in _classes(module):
        return set()
    definition, names = _classes(module)[cls.__name__], set()
    for statement in definition.body:
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        else:
            names |= {node.id for node in _assigned(statement) if isinstance(node, ast.Name)}
    attributes = [node for node in _assigned(definition) if isinstance(node, ast.Attribute)]
    return names | {node.attr for node in attributes if getattr(node.value, "id", None) == "self"}


def _assigned(tree: ast.AST) -> list[ast.AST]:
    return [node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Store)]


@cache
def _classes(module: ModuleType) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.ClassDef)}


def _op_line(name: str) -> str:
    signature = find_op(name).signature
    keywords = [argument.name for argument in signature.inputs]
    keywords += [attr.name + f"={attr.default!r}" * (type(attr.default) is not object) for attr in signature.attrs]
    outputs = [f"[{output.name}]" if output.is_list else output.name for output in signature.outputs]
    return f"oprack.raw_ops.{name}(*, {', '.join([*keywords, 'name=None'])}) -> {', '.join(outputs) or None}"


class _ParserFoundError(Exception):
    pass


def _command_lines() -> Iterator[str]:
    def stop(parser: argparse.ArgumentParser, *arguments: Any) -> None:
        raise _ParserFoundError(parser)

    for command in (*_BUILT_IN, *indexed("command")):
        yield f"$ oprack {command}"
        try:
            with mock.patch.multiple(argparse.ArgumentParser, parse_args=stop, parse_intermixed_args=stop):
                main([command])
        except _ParserFoundError as found:
            for action in found.args[0]._actions:
                value = {None: "VALUE", 0: "", "?": "[VALUE]", "*": "[VALUE ...]", "+": "VALUE ..."}[action.nargs]
                if not action.option_strings:
                    yield f"$ oprack {command} {value.replace('VALUE', action.dest.upper())}"
                for flag in set(action.option_strings) - {"-h", "--help"}:
                    yield f"$ oprack {command} {flag} {value}".rstrip() + " (required)" * action.required
    plugin = (ROOT / "plugins/kit/src/oprack_kit/_pytest_plugin.py").read_text()
    yield from (f"$ pytest {option}" for option in re.findall(r'addoption\("([\w-]+)"', plugin))


def _variable_lines() -> Iterator[str]:
    for pattern in ("core/src/**/*.py", "[okp]*/*/src/**/*.py", "core/host/*.c", "kernels/*/src/**/*.[ch]"):
        for path in ROOT.glob(pattern):
            yield from (f"${name}" for name in re.findall(r'"((?:OPRACK|GCS)_[A-Z_]+)"', path.read_text("utf-8")))


if __name__ == "__main__":
    listed = set(LISTING.read_text().splitlines())
    added = [line for line in lines() if line not in listed]
    LISTING.write_text("".join(f"{line}\n" for line in sorted([*listed, *added])))
    print(*added, f"added {len(added)} lines to {LISTING.relative_to(ROOT)}", sep="\n")
