import numpy as np

from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample, uniform

COMMON = {"input": uniform(2, 4, 5, 2), "paddings": [[0, 0], [1, 2], [2, 0], [0, 0]], "filter": uniform(3, 2, 2, 3)}
SINGLE = COMMON | {"input": COMMON["input"][:1]}


def padded(input, paddings, filter, mode, strides, padding):
    images = np.pad(input, paddings, mode.lower())
    return raw_ops.Conv2D(input=images, filter=filter, strides=strides, padding=padding).numpy()


def resized(input, size, paddings, filter, mode, strides, padding, resize_align_corners):
    images = raw_ops.ResizeBilinear(images=input, size=size, align_corners=resize_align_corners).numpy()
    return padded(images.astype(filter.dtype), paddings, filter, mode, strides, padding)


test_padded = check_op(
    "FusedPadConv2D",
    sample(**SINGLE, mode="REFLECT", strides=[1, 1, 1, 1], padding="VALID"),
    sample(**COMMON, mode="SYMMETRIC", strides=[1, 2, 3, 1], padding="SAME"),
    sample(**COMMON, mode="REFLECT", strides=[2, 1, 1, 1], padding="SAME").raises(
        errors.InvalidArgumentError, "strides"
    ),
    reference=padded,
)
test_resized = check_op(
    "FusedResizeAndPadConv2D",
    sample(**SINGLE, size=[8, 10], mode="REFLECT", strides=[1, 1, 1, 1], padding="VALID").options(atol=1e-5),
    sample(
        **COMMON, size=[7, 3], mode="SYMMETRIC", strides=[1, 2, 2, 1], padding="SAME", resize_align_corners=True
    ).options(atol=1e-5),
    reference=resized,
    dtypes=False,
)
