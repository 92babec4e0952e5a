"""What detectors do with boxes."""

from math import inf, prod
from typing import Any, NoReturn

import oprack
from oprack import Tensor, convert_to_tensor, errors, float32, int32, raw_ops
from oprack.pack.api import Like, Name, cast, public, sizes


def _floats(**values: Like) -> dict[str, Any]:
    return {name: convert_to_tensor(value, dtype_hint=float32) for name, value in values.items()}


@public("image")
def non_max_suppression(
    boxes: Like,
    scores: Like,
    max_output_size: Like,
    iou_threshold: Like = 0.5,
    score_threshold: Like = -inf,
    name: Name = None,
) -> Tensor:
    """Return the indices of the best boxes, best first, skipping any that overlaps a chosen one too much.

    A box is two opposite corners, [y1, x1, y2, x2]. Overlap is the area of the intersection over that of the union.
    """
    floats = _floats(boxes=boxes, scores=scores, iou_threshold=iou_threshold, score_threshold=score_threshold)
    return raw_ops.NonMaxSuppressionV3(max_output_size=max_output_size, **floats)


@public("image")
def combined_non_max_suppression(
    boxes: Like,
    scores: Like,
    max_output_size_per_class: Like,
    max_total_size: Like,
    iou_threshold: Like = 0.5,
    score_threshold: Like = -inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: Name = None,
) -> Any:
    """Apply `non_max_suppression` to each class of each image, and keep each image's best.

    Return their boxes, scores and classes, padded with zeros, and how many are real.
    """
    return raw_ops.CombinedNonMaxSuppression(
        max_output_size_per_class=max_output_size_per_class,
        max_total_size=max_total_size,
        pad_per_class=pad_per_class,
        clip_boxes=clip_boxes,
        **_floats(boxes=boxes, scores=scores, iou_threshold=iou_threshold, score_threshold=score_threshold),
    )


@public("image")
def crop_and_resize(
    image: Like,
    boxes: Like,
    box_indices: Like,
    crop_size: Like,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: Name = None,
) -> Tensor:
    """Sample each box, given in fractions of the image that `box_indices` names, on a grid of `crop_size`."""
    return raw_ops.CropAndResize(
        image=image,
        box_ind=box_indices,
        crop_size=crop_size,
        method=method,
        extrapolation_value=extrapolation_value,
        **_floats(boxes=boxes),
    )


@public("image")
def non_max_suppression_with_scores(
    boxes: Like,
    scores: Like,
    max_output_size: Like,
    iou_threshold: Like = 0.5,
    score_threshold: Like = -inf,
    soft_nms_sigma: Like = 0.0,
    name: Name = None,
) -> tuple[Tensor, Tensor]:
    """Apply `non_max_suppression`, and return the scores too. With `soft_nms_sigma`, overlap only lowers a score."""
    floats = _floats(
        boxes=boxes,
        scores=scores,
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
        soft_nms_sigma=soft_nms_sigma,
    )
    indices, kept, _ = raw_ops.NonMaxSuppressionV5(max_output_size=max_output_size, **floats)
    return indices, kept


@public("image")
def non_max_suppression_overlaps(
    overlaps: Like,
    scores: Like,
    max_output_size: Like,
    overlap_threshold: Like = 0.5,
    score_threshold: Like = -inf,
    name: Name = None,
) -> Tensor:
    """Apply `non_max_suppression` with a given matrix of the overlap of each pair."""
    floats = _floats(
        overlaps=overlaps, scores=scores, overlap_threshold=overlap_threshold, score_threshold=score_threshold
    )
    return raw_ops.NonMaxSuppressionWithOverlaps(max_output_size=max_output_size, **floats)


@public("image")
def non_max_suppression_padded(
    boxes: Like,
    scores: Like,
    max_output_size: Like,
    iou_threshold: Like = 0.5,
    score_threshold: Like = -inf,
    pad_to_max_output_size: bool = False,
    name: Name = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """Apply `non_max_suppression` to each image of a batch. Return the indices, and how many of them are real.

    A batch needs `pad_to_max_output_size`, which pads with zeros. A box of all zeros is padding, and an overlap equal
    to the threshold suppresses. The last three arguments are hints, and have no effect.
    """
    boxes, scores, overlap, least = (
        cast(x, float32) for x in _floats(a=boxes, b=scores, c=iou_threshold, d=score_threshold).values()
    )
    scores = raw_ops.SelectV2(condition=raw_ops.Any(input=raw_ops.NotEqual(x=boxes, y=0), axis=-1), t=scores, e=-inf)
    limits = {"max_output_size": max_output_size, "iou_threshold": overlap * (1 - 2**-23), "score_threshold": least}

    def suppress(image: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        indices, count = raw_ops.NonMaxSuppressionV4(
            boxes=image[0], scores=image[1], pad_to_max_output_size=pad_to_max_output_size, **limits
        )
        return indices, count

    if boxes.ndim in (2, None):
        return suppress((boxes, scores))
    if not pad_to_max_output_size:
        raise ValueError(f"boxes of shape {boxes.shape} are a batch, which needs pad_to_max_output_size")
    *batch, count, _ = sizes(boxes, "non_max_suppression_padded")
    shape = [prod(batch), count]
    images = raw_ops.Reshape(tensor=boxes, shape=[*shape, 4]), raw_ops.Reshape(tensor=scores, shape=shape)
    indices, counts = oprack.map_fn(suppress, images, fn_output_signature=(int32, int32))
    return raw_ops.Reshape(tensor=indices, shape=[*batch, max_output_size]), raw_ops.Reshape(tensor=counts, shape=batch)


@public("image")
def draw_bounding_boxes(images: Like, boxes: Like, colors: Like, name: Name = None) -> Tensor:
    """Outline each image's boxes, given as fractions [top, left, bottom, right], in the rows of `colors` by turns."""
    images = convert_to_tensor(images, dtype_hint=float32)
    if colors is None:
        return raw_ops.DrawBoundingBoxes(images=images, **_floats(boxes=boxes))
    return raw_ops.DrawBoundingBoxesV2(images=images, **_floats(boxes=boxes, colors=colors))


@public("image")
def generate_bounding_box_proposals(
    scores: Like,
    bbox_deltas: Like,
    image_info: Like,
    anchors: Like,
    nms_threshold: Like = 0.7,
    pre_nms_topn: Like = 6000,
    min_size: Like = 16,
    post_nms_topn: int = 300,
    name: Name = None,
) -> NoReturn:
    """Raise `NotFoundError`: the op behind this function runs only on a GPU."""
    raise errors.NotFoundError(
        "generate_bounding_box_proposals runs only on a GPU; decode the boxes, and use non_max_suppression"
    )
