from pathlib import Path

from oprack import errors
from oprack_kit.testing import check_installed, check_op, sample, uniform

test_op = check_op(
    "Examples>SoftClip",
    sample(x=[-3.0, 1.0]).gives([-0.75, 0.5]),
    sample(x=uniform(3, 5), limit=2.0),
    sample(x=[1.0], limit=0.0).raises(errors.InvalidArgumentError, "limit must be positive"),
    reference=lambda x, limit: x / (1 + abs(x) / limit),
)

test_installed = check_installed(Path(__file__).parents[1])
