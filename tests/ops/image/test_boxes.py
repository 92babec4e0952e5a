import numpy as np

from oprack import errors
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
BLANK, RAMP = np.zeros((1, 4, 5, 1), np.float32), np.arange(1, 17, dtype=np.float32).reshape(1, 4, 4, 1)


def picture(rows):
    return np.float32([list(map(int, row)) for row in rows.split()])[None, :, :, None]


test_draw = check_op(
    "DrawBoundingBoxes",
    sample(images=BLANK, boxes=[[[0, 0.25, 0.7, 0.75]]]).gives(picture("01110 01010 01110 00000")),
    sample(images=BLANK, boxes=[[[0, 0, 1]]]).raises(Invalid, "boxes"),
)
test_draw_v2 = check_op(
    "DrawBoundingBoxesV2",
    sample(images=BLANK, boxes=[[[-1, -1, 0.4, 0.5], [1, 0.5, 9, 9], [1, 1, 0, 0]]], colors=[[2.0], [3]]).gives(
        picture("00200 22200 00000 00333")
    ),
    sample(images=BLANK, boxes=[[[0, 0, 1, 1]]], colors=[1.0]).raises(Invalid, "colors"),
)

PIXELS = {"input": RAMP, "size": [2, 2], "centered": False, "normalized": False}
test_glimpse = check_op(
    "ExtractGlimpse",
    sample(**PIXELS, offsets=[[1, 2]]).gives(picture("23 67")),
    sample(**PIXELS, offsets=[[0, 0]], noise="zero").gives(picture("00 01")),
    sample(**PIXELS, offsets=[[np.nan, 0]]).raises(Invalid, "finite"),
)
test_glimpse_v2 = check_op(
    "ExtractGlimpseV2",
    sample(**PIXELS, offsets=[[0, 1]]).gives(picture("23 67")),
    sample(input=RAMP, size=[2, 2], offsets=[[0, 0]]).gives(RAMP[:, 1:3, 1:3]),
    *(
        sample(**PIXELS, offsets=[[9, 9]], noise=noise).gives(lambda x: 1 <= x.min() < x.max() <= 16)
        for noise in ("uniform", "gaussian")
    ),
)

OBJECT = {"image_size": [40, 60, 3], "bounding_boxes": [[[0.1, 0.2, 0.5, 0.6]]]}


def holds_the_object(box):
    return (box[0, 0, :2] <= [0.1001, 0.2001]).all() and (box[0, 0, 2:] >= [0.4999, 0.5999]).all()


test_distorted = check_op(
    "SampleDistortedBoundingBox",
    sample(**OBJECT, min_object_covered=1).gives(..., ..., holds_the_object),
    sample(**OBJECT, min_object_covered=1, area_range=[0.01, 0.02]).gives([0, 0, 0], [40, 60, -1], [[[0, 0, 1, 1]]]),
    sample(image_size=[4, 4, 3], bounding_boxes=np.zeros((1, 0, 4), np.float32)).raises(Invalid, "empty"),
)
test_distorted_v2 = check_op(
    "SampleDistortedBoundingBoxV2", sample(**OBJECT, min_object_covered=1.0, seed=3).gives(..., ..., holds_the_object)
)
test_distorted_stateless = check_op(
    "StatelessSampleDistortedBoundingBox",
    sample(**OBJECT, min_object_covered=0.7, seed=[1, 0]).gives([0, 11, 0], [26, 26, -1], ...),  # TensorFlow's.
)
