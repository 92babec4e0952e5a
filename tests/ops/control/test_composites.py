import numpy as np

import oprack
from oprack import errors, float32, int32, raw_ops
from oprack_kit.testing import check_op, sample


def packed(values=(1.0, 2.0)):
    return raw_ops.CompositeTensorVariantFromComponents(components=[values, [0, 2]], metadata="kind")


test_pack = check_op(
    "CompositeTensorVariantFromComponents",
    sample(components=[[1.0, 2.0], "a"], metadata="kind").gives(lambda variant: len(variant.item().components) == 2),
)

test_unpack = check_op(
    "CompositeTensorVariantToComponents",
    sample(encoded=packed, metadata="kind", Tcomponents=[float32, int32]).gives([[1, 2], [0, 2]]),
    sample(encoded=packed, metadata="other", Tcomponents=[float32, int32]).raises(
        errors.InvalidArgumentError, "metadata"
    ),
    sample(encoded=packed, metadata="kind", Tcomponents=[float32]).raises(errors.InvalidArgumentError, "types"),
)


def test_the_gradients_of_two_uses_add_up():
    x = oprack.constant([1.0, 2.0])
    with oprack.GradientTape() as tape:
        tape.watch(x)
        encoded = packed(x)
        first, second = (
            raw_ops.CompositeTensorVariantToComponents(encoded=encoded, metadata="kind", Tcomponents=[float32, int32])[
                0
            ]
            for _ in range(2)
        )
        y = first * second
    assert np.array_equal(tape.gradient(y, x), [2, 4])
