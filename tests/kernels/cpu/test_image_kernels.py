import itertools

import numpy as np
import pytest

from oprack import errors, float32


def floats(array):
    return np.asarray(array, np.float32)


def test_crop_gradients(native, rng, pick):
    for channels in 1, 3, 8, 21, 130, 2, 5:
        shape, count = (2, pick(1, 5, 9), pick(1, 6), channels), pick(1, 7)
        grads = floats(rng.normal(size=(count, pick(1, 4), pick(1, 3, 5), channels)))
        boxes = floats(pick(rng.uniform(-0.3, 1.3, (count, 4)), rng.integers(0, 5, (count, 4)) / 4))
        common = {"grads": grads, "boxes": boxes, "box_ind": rng.integers(2, size=count, dtype=np.int32)}
        native.check("CropAndResizeGradBoxes", tolerance=2e-4, image=floats(rng.normal(size=shape)), **common)
        grads.flat[0] = pick(0, np.inf)
        for method in "bilinear", "nearest":
            native.check("CropAndResizeGradImage", tolerance=1e-6, image_size=shape, T=float32, method=method, **common)


def test_crops_and_resizes(native, rng, pick):
    for channels in [1, 2, 3, 8, 21, 37] * 4:
        image, count = floats(rng.normal(size=(2, pick(1, 5, 9), pick(1, 6), channels))), pick(1, 7)
        image.flat[rng.integers(image.size)] = special = pick(0, 0, np.inf, np.nan)
        size, tolerance = [pick(1, 4, 17), pick(1, 3, 11)], 1e-6 if special else 0
        boxes = floats(pick(rng.uniform(-0.3, 1.3, (count, 4)), rng.integers(0, 5, (count, 4)) / 4))
        common = {"image": image, "boxes": boxes, "box_ind": rng.integers(2, size=count, dtype=np.int32)}
        common |= {"crop_size": size, "extrapolation_value": pick(2.5, np.nan)}
        for method in "bilinear", "nearest":
            native.check("CropAndResize", tolerance=tolerance, method=method, **common)
        for flags in {}, {"align_corners": True}, {"half_pixel_centers": True}:
            native.check("ResizeBilinear", tolerance=tolerance, images=image, size=size, **flags)


def test_bad_boxes_are_refused(native):
    common = {"grads": np.ones((1, 1, 1, 1), np.float32), "image_size": [1, 2, 2, 1], "T": float32}
    with pytest.raises(errors.OutOfRangeError, match="box_ind has 1"):
        native.run("CropAndResizeGradImage", boxes=[[0.0, 0, 1, 1]], box_ind=[1], **common)
    with pytest.raises(errors.InvalidArgumentError, match="finite"):
        native.run("CropAndResizeGradImage", boxes=[[0.0, np.nan, 1, 1]], box_ind=[0], **common)


def test_color(native, rng):
    for shape in (0, 3), (3,), (7, 3), (2, 401, 3):
        images = floats(rng.uniform(-0.2, 1.2, shape))
        images.flat[:1] = np.nan
        native.check("HSVToRGB", tolerance=3e-7, images=images)
        images.flat[3:12] = 0.5, 0.5, 0.5, 0.1, 0.7, 0.7, np.inf, 0, 1
        for delta in 0, 0.3, -0.99, 2.7, np.nan:
            native.check("AdjustHue", tolerance=3e-7, images=images[None, None], delta=floats(delta))
    for shape in (1, 1, 1), (2, 9, 31, 3), (3, 5, 16), (2, 2, 3, 3, 37):
        native.check("AdjustContrastv2", tolerance=3e-7, images=floats(rng.random(shape)), contrast_factor=1.7)


def test_drawing(scalar, rng):
    for channels in 1, 3, 4:
        boxes = floats(rng.uniform(-0.4, 0.8, (2, 13, 4)) + np.array([0, 0, 0.5, 0.5]))
        boxes[0, :3, 2] = np.nan, np.inf, -np.inf
        common = {"images": floats(rng.random((2, 29, 31, channels))), "boxes": boxes}
        scalar.check("DrawBoundingBoxes", **common)
        for count in 0, 3:
            scalar.check("DrawBoundingBoxesV2", colors=floats(rng.random((count, 5))), **common)


def test_projective_transforms(scalar, rng, pick):
    fill_modes = "CONSTANT", "NEAREST", "REFLECT", "WRAP"
    for fill_mode, interpolation, dtype in itertools.product(fill_modes * 2, ["NEAREST", "BILINEAR"], "Bf"):
        images = rng.integers(256, size=(2, pick(1, 4, 7), pick(1, 5), pick(1, 3))).astype(dtype)
        transforms = rng.normal(size=(pick(1, 2), 8)) * [1, 1, 4, 1, 1, 4, 0.2, 0.2]
        transforms = floats(pick(transforms, np.round(transforms * 2) / 2))
        common = {"images": images, "transforms": transforms, "interpolation": interpolation, "fill_mode": fill_mode}
        scalar.check("ImageProjectiveTransformV2", output_shape=[9, 8], **common)
        if dtype == "f":
            images.flat[0] = np.inf
        scalar.check("ImageProjectiveTransformV3", tolerance=1e-5, output_shape=[3, 11], fill_value=7.5, **common)


def test_suppression_with_overlaps(scalar, rng, pick):
    for count in 0, 1, 2, 30, 30, 200:
        scores = floats(rng.choice([np.nan, 0.1, 0.3, 0.5, 0.7, 0.9], count))
        scalar.check(
            "NonMaxSuppressionWithOverlaps",
            overlaps=floats(rng.random((count, count))),
            scores=scores,
            max_output_size=pick(0, 5, 100, 100),
            overlap_threshold=pick(0.5, 0.9),
            score_threshold=0.2,
        )


def test_suppression_with_scores(scalar, rng, pick):
    for _ in range(60):
        count = pick(1, 5, 150)
        boxes = floats(pick(rng.random((count, 4)), rng.integers(-1, 6, (count, 4)) / 4))
        boxes.flat[rng.integers(boxes.size, size=2)] = np.nan, np.inf
        scores = floats(rng.choice([np.nan, np.inf, -np.inf, *rng.uniform(-0.5, 1, 30)], count))
        common = {"boxes": boxes, "scores": scores, "max_output_size": pick(0, 3, 20, 200)}
        common |= {"iou_threshold": pick(0.0, 0.25, 0.5, 1.0), "score_threshold": pick(-np.inf, 0.2)}
        scalar.check("NonMaxSuppressionV3", **common)
        common["pad_to_max_output_size"] = pick(False, True)
        scalar.check("NonMaxSuppressionV4", **common)
        scalar.check("NonMaxSuppressionV5", tolerance=1e-6, soft_nms_sigma=pick(0.0, 0.5, 2.0), **common)


def test_short_rows_of_scores(native, rng):
    for length, dtype in itertools.product([2, 16, 21, 63, 80], "Bfd"):
        scores = rng.integers(9, size=(300, length)).astype(dtype)
        if dtype != "B":
            scores[:3] = np.array([[np.inf], [-np.inf], [np.nan]])
            scores[9:].flat[::50] = np.nan
        for op in "ArgMax", "ArgMin":
            native.check(op, input=scores, dimension=1)


def test_combined_suppression(scalar, rng, pick):
    for _ in range(40):
        images, count, classes = pick(1, 3, 20), pick(1, 5, 150), pick(1, 2, 7)
        boxes = floats(rng.integers(-1, 6, (images, count, pick(1, classes), 4)) / pick(4, 4.7))
        boxes.flat[rng.integers(boxes.size, size=2)] = np.nan, np.inf
        scalar.check(
            "CombinedNonMaxSuppression",
            boxes=boxes,
            scores=floats(rng.choice([np.nan, np.inf, -np.inf, *rng.random(9)], (images, count, classes))),
            max_output_size_per_class=pick(1, 3, 200),
            max_total_size=pick(1, 8, 60),
            iou_threshold=pick(0.0, 0.25, 0.5, 1.0),
            score_threshold=pick(-np.inf, 0.4),
            pad_per_class=pick(False, True),
            clip_boxes=pick(False, True),
        )
