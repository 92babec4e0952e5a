"""TensorFlow's op layer, as small packages. Ops are in `raw_ops`; installed packs add further names here."""

import importlib as _importlib
import typing as _typing

from oprack import _wiring, errors, raw_ops  # noqa: F401
from oprack._process.signals import defer_signals as _defer_signals
from oprack._registry import discovery as _discovery
from oprack._registry import exports as _exports
from oprack._registry.overloads import with_overloads as _with_overloads
from oprack._values.convert import constant, convert_to_tensor, from_dlpack
from oprack._values.dtypes import (
    DType,
    as_dtype,
    bfloat16,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    qint8,
    qint16,
    qint32,
    quint8,
    quint16,
    resource,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
    variant,
)
from oprack._values.dtypes import bool_ as bool
from oprack._values.foreign import register_tensor_conversion_function
from oprack._values.indexed_slices import IndexedSlices
from oprack._values.shape import TensorShape
from oprack._values.tensor import Tensor

if _typing.TYPE_CHECKING:
    from oprack import config, pack
    from oprack._autodiff.custom import RegisterGradient, custom_gradient
    from oprack._autodiff.tape import GradientTape
    from oprack._dispatch.scopes import device
    from oprack._native.library import load_op_library
    from oprack._ops import stop_gradient
    from oprack._structure.core_specs import (
        IndexedSlicesSpec,
        NoneTensorSpec,
        TensorSpec,
        type_spec_from_value,
    )
    from oprack._structure.type_spec import TypeSpec
    from oprack._values.names import get_current_name_scope, name_scope

__version__ = "0.1.0"

half, double = float16, float64

__all__ = [
    "DType",
    "GradientTape",
    "IndexedSlices",
    "IndexedSlicesSpec",
    "NoneTensorSpec",
    "RegisterGradient",
    "Tensor",
    "TensorShape",
    "TensorSpec",
    "TypeSpec",
    "as_dtype",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "config",
    "constant",
    "convert_to_tensor",
    "custom_gradient",
    "device",
    "double",
    "errors",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "get_current_name_scope",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "load_op_library",
    "name_scope",
    "pack",
    "qint8",
    "qint16",
    "qint32",
    "quint8",
    "quint16",
    "raw_ops",
    "register_tensor_conversion_function",
    "resource",
    "stop_gradient",
    "string",
    "type_spec_from_value",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "variant",
]  # fmt: skip

# The parts of the core that many programs never use load as lazily as packs do.
_LAZY = {
    "GradientTape": "oprack._autodiff.tape",
    "RegisterGradient": "oprack._autodiff.custom",
    "custom_gradient": "oprack._autodiff.custom",
    "device": "oprack._dispatch.scopes",
    "get_current_name_scope": "oprack._values.names",
    "name_scope": "oprack._values.names",
    "load_op_library": "oprack._native.library",
    "stop_gradient": "oprack._ops",
    "IndexedSlicesSpec": "oprack.pack.structure",
    "NoneTensorSpec": "oprack.pack.structure",
    "TensorSpec": "oprack.pack.structure",
    "TypeSpec": "oprack.pack.structure",
    "type_spec_from_value": "oprack.pack.structure",
}


def _import(module: str) -> _typing.Any:
    return _defer_signals(_importlib.import_module, module)


def __getattr__(name: str) -> _typing.Any:
    if name in ("config", "pack"):
        return _import(f"oprack.{name}")
    value = _with_overloads(name, getattr(_import(_LAZY[name]), name)) if name in _LAZY else _exports.resolve(name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*__all__, *_exports.children("")})


_discovery.discover()
