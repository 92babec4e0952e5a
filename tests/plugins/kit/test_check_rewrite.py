"""`check_rewrite` passes a right rule, and catches one that forgets any condition."""

import pytest
from fresh import python

# Rules cannot be withdrawn, so they are registered in a process of their own.
PROGRAM = """
import numpy as np
from oprack import raw_ops
from oprack.pack import FLOATS, elementwise
from oprack.pack.runtime import rewrite
from oprack_kit.testing import check_rewrite, uniform

fused = elementwise("_SinOfSquare(x: T) -> y: T", "", lambda x: np.sin(x * x + 1), T=FLOATS)
fused.kernel(priority=200)(lambda x: np.sin(x * x + 1))  # Or the C kernels of its parts would be kept.
ignored = None


@rewrite("sin_of_square", "Sin", stage=-1)
def fuse(node, graph):
    total = node.inputs[0].node
    if total is None or len(total.inputs) != 2 or total.inputs[0].node is None:
        return None
    product, one = total.inputs[0].node, total.inputs[1].constant
    if one is None:
        return None
    conditions = {
        "the op": total.op == "AddV2",
        "the constant": np.all(np.asarray(one) == 1),
        "the second factor": product.inputs[0] is product.inputs[-1],
        "the shape": one.shape == (),
        "": product.op == "Mul",
    }
    if ignored != "everything" and all(holds for name, holds in conditions.items() if name != ignored):
        return graph.add("_SinOfSquare", product.inputs[0])


for ignored in None, "the op", "the constant", "the second factor", "the shape", "everything":
    try:
        check_rewrite("sin_of_square", lambda x: raw_ops.Sin(x=x * x + 1), uniform(3, 2))()
    except AssertionError as error:
        print(ignored, "|", " ".join(str(error).split()))
    else:
        print(ignored, "| passes")
"""


@pytest.fixture(scope="module")
def verdicts():
    return dict(line.split(" | ", 1) for line in python(PROGRAM).splitlines())


@pytest.mark.xdist_group("check_rewrite")
@pytest.mark.parametrize(
    ("ignored", "verdict"),
    [
        ("None", "passes"),
        ("the op", "step 1 (AddV2) made Sub: result 0"),
        ("the constant", "the constant input 1 of step 1 (AddV2) negated: result 0"),
        ("the second factor", "step 0 (Mul) with an unrelated value as input"),
        ("the shape", "the rewrite rule 'sin_of_square' failed"),
        ("everything", "the rule does not apply"),
    ],
)
def test_a_forgotten_condition_is_found(verdicts, ignored, verdict):
    assert verdict in verdicts[ignored]
