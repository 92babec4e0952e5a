"""Nests, type specs and composite tensors, for packs. docs/structures.md is the guide."""

from oprack._structure.containers import sorted_keys
from oprack._structure.core_specs import (
    IndexedSlicesSpec,
    NoneTensorSpec,
    TensorSpec,
    spec_class_named,
    type_spec_from_value,
)
from oprack._structure.tree import TreeDef, flatten, format_path, is_nested, leaves, map_structure
from oprack._structure.type_spec import BatchableTypeSpec, TypeSpec, composite, is_composite

__all__ = [
    "BatchableTypeSpec", "IndexedSlicesSpec", "NoneTensorSpec", "TensorSpec", "TreeDef", "TypeSpec", "composite",
    "flatten", "format_path", "is_composite", "is_nested", "leaves", "map_structure", "sorted_keys", "spec_class_named",
    "type_spec_from_value",
]  # fmt: skip
