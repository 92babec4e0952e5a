"""Superseded ops whose successor takes the same inputs and attrs."""

from collections.abc import Sequence

from oprack_graph.ir import Node
from oprack_savedmodel.translation.step import Item, Step, rule

_SCATTERS = "Update Add Sub Mul Div Min Max NdUpdate NdAdd NdSub NdMin NdMax"
_MATRIX_OPS = "BandPart Determinant Diag DiagPart Inverse SetDiag Solve SolveLs TriangularSolve"
_OPTIMIZERS = (
    "Adadelta Adagrad AdagradDA AdagradV2 CenteredRMSProp Ftrl FtrlV2 Momentum ProximalAdagrad "
    "ProximalGradientDescent RMSProp"
)

# These change a reference and return it. Their successors take a handle and return nothing.
_UPDATES = {
    "Assign": "AssignVariableOp",
    "AssignAdd": "AssignAddVariableOp",
    "AssignSub": "AssignSubVariableOp",
    "StridedSliceAssign": "ResourceStridedSliceAssign",
    **{f"Scatter{name}": f"ResourceScatter{name}" for name in _SCATTERS.split()},
    **{f"SparseApply{name}": f"ResourceSparseApply{name}" for name in _OPTIMIZERS.split()},
    **{
        f"Apply{name}": f"ResourceApply{name}"
        for name in f"{_OPTIMIZERS} AdaMax Adam AddSign GradientDescent PowerSign".split()
    },
}

_SUCCESSORS = {
    "IsVariableInitialized": "VarIsInitializedOp",
    "CountUpTo": "ResourceCountUpTo",
    "RandomPoisson": "RandomPoissonV2",
    "AccumulateNV2": "AddN",
    **{f"Segment{name}V2": f"UnsortedSegment{name}" for name in ("Sum", "Prod", "Min", "Max")},
    "InitializeTable": "InitializeTableV2",
    **{f"LookupTable{name}": f"LookupTable{name}V2" for name in ("Find", "Insert", "Size", "Export", "Import")},
    **{f"Stack{name}": f"Stack{name}V2" for name in ("Push", "Pop", "Close")},
    **{
        f"TensorArray{name}{version}": f"TensorArray{name}V3"
        for name in ("", "Read", "Write", "Gather", "Scatter", "Concat", "Split", "Size", "Close", "Grad")
        for version in ("", "V2")
    },
    **{f"Batch{name}{rank}": f"{name}{rank}" for name in ("FFT", "IFFT") for rank in ("", "2D", "3D")},
    **{f"Batch{name}": name for name in ("Cholesky", "SelfAdjointEigV2", "Svd")},
    **{f"BatchMatrix{name}": f"Matrix{name}" for name in _MATRIX_OPS.split()},
}


def _update(step: Step) -> Sequence[Item]:
    attrs = {"validate_shape": step.source.attr("validate_shape", True)} if step.source.op == "Assign" else {}
    step.add_as(_UPDATES[step.source.op], **attrs)
    return step.inputs[:1]


def _successor(step: Step) -> Node:
    return step.add_as(_SUCCESSORS[step.source.op])


for _table, _rule in ((_UPDATES, _update), (_SUCCESSORS, _successor)):
    for _old, _new in _table.items():
        rule(_old, needs=[_new])(_rule)
