"""`Optional`: a value that may be absent, inside a graph too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import export
from oprack.pack.api import Name
from oprack.pack.structure import TensorSpec, TypeSpec, composite
from oprack_data.api.structure import Nest, Structure, encoded


@export("experimental.Optional")
@export("data.experimental.Optional")
class Optional:
    """A nest of tensors, or nothing. Make one with `from_value` or `empty`, or get one from an iterator."""

    def __init__(self, handle: Tensor, element_spec: Nest, structure: Structure | None = None) -> None:
        self._handle, self._structure = handle, structure
        self._element_spec = element_spec  # Keras assigns to it, under this name.

    @staticmethod
    def from_value(value: Nest) -> Optional:
        """Return an optional that holds a nest of tensors."""
        structure, components = encoded(value)
        return Optional(raw_ops.OptionalFromValue(components=components), structure.spec, structure)

    @staticmethod
    def empty(element_spec: Nest) -> Optional:
        """Return an optional that holds nothing, in place of a value with this spec."""
        return Optional(raw_ops.OptionalNone(), element_spec)

    @property
    def element_spec(self) -> Nest:
        """The spec of the value."""
        return self._element_spec

    def has_value(self, name: Name = None) -> Tensor:
        """Return a bool scalar that says whether there is a value."""
        return raw_ops.OptionalHasValue(optional=self._handle)

    def get_value(self, name: Name = None) -> Nest:
        """Return the value. Raises `InvalidArgumentError` if there is none."""
        if self._structure is None or self._structure.spec is not self._element_spec:
            self._structure = Structure(self._element_spec)
        return self._structure.decode(raw_ops.OptionalGetValue(optional=self._handle, **self._structure.attrs))


@export("OptionalSpec")
@composite(Optional)
class OptionalSpec(TypeSpec):
    """The spec of optionals whose value has the spec `element_spec`."""

    def __init__(self, element_spec: Nest) -> None:
        self._element_spec = element_spec

    @property
    def value_type(self) -> type:
        return Optional

    @classmethod
    def from_value(cls, value: Optional) -> OptionalSpec:
        return cls(value.element_spec)

    def serialize(self) -> tuple[Any, ...]:
        return (self._element_spec,)

    @property
    def component_specs(self) -> list[TensorSpec]:
        return [TensorSpec((), oprack.variant)]

    def to_components(self, value: Optional) -> list[Tensor]:
        return [value._handle]

    def from_components(self, components: Sequence[Tensor]) -> Optional:
        return Optional(components[0], self._element_spec)
