"""The language of op signatures: `Name(inputs; attrs) -> outputs`. docs/packs.md describes it."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from oprack._values import dtypes
from oprack._values.dtypes import DType, TypeSet

REQUIRED: Any = object()
_KINDS = {"int", "float", "bool", "string", "bytes", "type", "shape", "tensor", "func"}

_SIGNATURE = re.compile(r"\s*(_?[A-Z]\w*(?:>[A-Z]\w*)*)\((.*)\)\s*(?:->(.*))?", re.S | re.A)
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\[[^\]]*\]|[^,;'"\[]+|.""", re.S)
_ARGUMENT = re.compile(r"([A-Za-z]\w*)\s*:\s*(static\s+)?(?:(\w*)\s*(\*)\s*)?(\w+)", re.A)
_ATTR = re.compile(r"([A-Za-z]\w*)\s*:\s*([^=>]+?)\s*(?:>=\s*(-?\d+)\s*)?(?:=\s*(.+))?", re.S | re.A)


class Argument(NamedTuple):
    """An input or an output."""

    name: str
    type: DType | str  # A fixed type, or the name of the attr that holds it.
    is_list: bool
    count_attr: str | None  # In `N * T`, the attr that holds the length. A list without one, `*T`, mixes types.
    static: bool  # The check sees its value.
    shares_type: bool  # Its type is an attr that holds one dtype.


class Attr(NamedTuple):
    """An attr that callers pass. Those inferred from inputs have no entry."""

    name: str
    kind: str
    is_list: bool
    default: Any
    choices: tuple[str, ...]
    minimum: int | None


class Signature:
    def __init__(self, text: str, types: Mapping[str, TypeSet | DType]) -> None:
        self.text = " ".join(text.split())
        match = _SIGNATURE.fullmatch(text)
        if not match:
            raise self._error("it should read like `Name(x: T; attr: int = 0) -> y: T`")
        self.name = match[1]
        self._identifier = self.name.replace(">", "")  # `Addons>Resampler` has a namespace, which Python cannot spell.
        inputs, attrs = _split(match[2])
        self.inputs = tuple(map(self._argument, inputs))
        self.attrs = tuple(map(self._attr, attrs))
        self.outputs = tuple(map(self._argument, _split(match[3] or "")[0]))
        self.types = {
            name: TypeSet(allowed) if isinstance(allowed, DType) else allowed for name, allowed in types.items()
        }
        self.keywords = [argument.name for argument in self.inputs] + [attr.name for attr in self.attrs]
        self.has_one_output = len(self.outputs) == 1 and not self.outputs[0].is_list
        self._validate()

    def allowed(self, type_attr: str) -> TypeSet:
        return self.types.get(type_attr, dtypes.ANY)

    def _error(self, problem: str) -> ValueError:
        return ValueError(f"bad signature `{self.text}`: {problem}")

    def _argument(self, text: str) -> Argument:
        match = _ARGUMENT.fullmatch(text)
        if not match:
            raise self._error(f"`{text}` is not an input or output such as `x: T`; attrs go after a semicolon")
        name, static, count, star, type_name = match.groups()
        fixed = dtypes.named(type_name)
        shares_type = not fixed and bool(count or not star)
        return Argument(name, fixed or type_name, bool(star), count or None, bool(static), shares_type)

    def _attr(self, text: str) -> Attr:
        match = _ATTR.fullmatch(text)
        if not match:
            raise self._error(f"`{text}` is not an attr such as `axis: int = 0`")
        name, kind, minimum, default = match.groups()
        is_list = kind.startswith("list[") and kind.endswith("]")
        kind = kind[5:-1] if is_list else kind
        choices = tuple(re.findall(r"'([^']*)'", kind))
        if not choices and kind not in _KINDS:
            raise self._error(f"`{kind}` is not a kind of attr: {', '.join(sorted(_KINDS))}, or 'A' | 'B'")
        try:
            value = REQUIRED if default is None else _literal(ast.parse(default, mode="eval").body)
        except (SyntaxError, ValueError):
            raise self._error(f"the default of `{name}` is not a literal or a dtype") from None
        return Attr(name, "string" if choices else kind, is_list, value, choices, int(minimum) if minimum else None)

    def _validate(self) -> None:
        keywords = [*self.keywords, "name"]
        for names in (keywords, [output.name for output in self.outputs]):
            for name in names:
                if names.count(name) > 1 or keyword.iskeyword(name):
                    raise self._error(f"the name `{name}` is reserved or used twice")
        known = {attr.name for attr in self.attrs} | {a.type for a in self.inputs} | {a.count_attr for a in self.inputs}
        for used in [*self.types, *(o.type for o in self.outputs), *(o.count_attr for o in self.outputs)]:
            if isinstance(used, str) and used not in known:
                raise self._error(f"`{used}` is neither an attr nor inferred from an input")
        for name in [argument.type for argument in self.inputs if isinstance(argument.type, str)]:
            if name[0].islower() and name not in (*self.types, *keywords):
                raise self._error(f"`{name}` is not a dtype; if it is a type attr, give its types")


def _split(text: str) -> tuple[list[str], list[str]]:
    """Split at commas outside quotes and brackets, into what stands before and after the semicolon."""
    groups = [[""]]
    for token in _TOKEN.findall(text):
        if token == ";" and len(groups) == 1:
            groups.append([""])
        elif token == ",":
            groups[-1].append("")
        else:
            groups[-1][-1] += token
    before, after = ([item.strip() for item in group if item.strip()] for group in [*groups, []][:2])
    return before, after


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.List):
        return [_literal(item) for item in node.elts]
    text = ast.unparse(node) if isinstance(node, ast.UnaryOp) else getattr(node, "id", "")
    if text in ("inf", "-inf", "nan"):
        return float(text)
    return dtypes.named(text) or ast.literal_eval(node)
