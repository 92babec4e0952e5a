"""Non-max suppression: of the detections that overlap, keep the best."""

import numpy as np

from oprack import bfloat16, float32, float64
from oprack.pack import FLOATS, Array, Checked, Ints, Spec, define, require, require_rank, scalar, together
from oprack_image._greedy import overlaps_of, select, select_in_step, select_softly

SCORES = (FLOATS - bfloat16 - float64).defaulting_to(float32)
BOXES = "boxes: T, scores: T, max_output_size: static int32"
THRESHOLDS = "iou_threshold: T_threshold, score_threshold: T_threshold"
LOWEST = float(np.finfo(np.float32).min)

v1 = define(
    "NonMaxSuppression(boxes: float32, scores: float32, max_output_size: static int32; iou_threshold: float = 0.5)"
    " -> selected_indices: int32",
    "Picks boxes by falling score, skipping those that overlap an earlier pick too much.",
)
v2 = define(
    f"NonMaxSuppressionV2({BOXES}, iou_threshold: T_threshold) -> selected_indices: int32",
    "NonMaxSuppression with its threshold as an input.",
    T=SCORES,
    T_threshold=SCORES,
)
v3 = define(
    f"NonMaxSuppressionV3({BOXES}, {THRESHOLDS}) -> selected_indices: int32",
    "NonMaxSuppression among the boxes that score above a threshold.",
    T=SCORES,
    T_threshold=SCORES,
)
v4 = define(
    f"NonMaxSuppressionV4({BOXES}, {THRESHOLDS}; pad_to_max_output_size: bool = False)"
    " -> selected_indices: int32, valid_outputs: int32",
    "NonMaxSuppressionV3 that counts its picks, and can pad them with zeros.",
    T=SCORES,
    T_threshold=SCORES,
)
v5 = define(
    f"NonMaxSuppressionV5({BOXES}, iou_threshold: T, score_threshold: T, soft_nms_sigma: T;"
    " pad_to_max_output_size: bool = False) -> selected_indices: int32, selected_scores: T, valid_outputs: int32",
    "NonMaxSuppressionV4 that also gives scores, and with a positive sigma lowers them in place of dropping boxes.",
    T=SCORES,
)
with_overlaps = define(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, max_output_size: static int32,"
    " overlap_threshold: float32, score_threshold: float32) -> selected_indices: int32",
    "NonMaxSuppressionV3 with a given matrix of overlaps in place of boxes.",
)
combined = define(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: static int32,"
    " max_total_size: static int32, iou_threshold: float32, score_threshold: float32; pad_per_class: bool = False,"
    " clip_boxes: bool = True)"
    " -> nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32",
    "Suppresses boxes within each class of each image, and keeps each image's best, padded with zeros.",
)
together(v1, v2, v3, v4, v5, with_overlaps, combined).not_differentiable()


def _count(name: str, value: Array, least: int) -> int:
    count: int = scalar(name, value)
    require(count >= least, f"{name} must be at least {least}, not {count}")
    return count


def _iou_threshold(value: Array | float) -> float:
    threshold: float = scalar("iou_threshold", np.asarray(value))
    require(0 <= threshold <= 1, f"iou_threshold must be in [0, 1], not {threshold}")
    return threshold


def _picks_shape(
    name: str, table: Spec, width: int, scores: Spec, max_output_size: Array, pad: bool
) -> list[int | None]:
    require_rank("scores", scores, 1)
    wanted = [scores.size, width]
    require(list(table.shape) == wanted, f"{name} must have shape {wanted} to match scores, not {list(table.shape)}")
    limit = _count("max_output_size", max_output_size, 0)
    return [limit if pad else None]


@together(v1, v2, v3).check
def check_indices(boxes: Spec, scores: Spec, max_output_size: Array) -> Checked:
    return Checked(_picks_shape("boxes", boxes, 4, scores, max_output_size, False))


@v4.check
def check_v4(boxes: Spec, scores: Spec, max_output_size: Array, pad_to_max_output_size: bool) -> Checked:
    return Checked(_picks_shape("boxes", boxes, 4, scores, max_output_size, pad_to_max_output_size), ())


@v5.check
def check_v5(boxes: Spec, scores: Spec, max_output_size: Array, pad_to_max_output_size: bool) -> Checked:
    shape = _picks_shape("boxes", boxes, 4, scores, max_output_size, pad_to_max_output_size)
    return Checked(shape, shape, ())


@with_overlaps.check
def check_with_overlaps(overlaps: Spec, scores: Spec, max_output_size: Array) -> Checked:
    return Checked(_picks_shape("overlaps", overlaps, scores.size, scores, max_output_size, False))


@together(v1, v2, v3).kernel
def suppress(
    boxes: Array, scores: Array, max_output_size: Array, iou_threshold: Array, score_threshold: Array | float = LOWEST
) -> Array:
    threshold = _iou_threshold(iou_threshold)

    def excludes(first: Array, second: Array) -> Array:
        return overlaps_of(boxes.take(first, 0), boxes.take(second, 0)) > threshold

    return select(scores[None], scalar("score_threshold", np.asarray(score_threshold)), int(max_output_size), excludes)


def _padded(values: Array, shape: Ints) -> Array:
    result = np.zeros(shape[0] or len(values), values.dtype)
    result[: len(values)] = values
    return result


@v4.kernel
def v4_kernel(
    boxes: Array,
    scores: Array,
    max_output_size: Array,
    iou_threshold: Array,
    score_threshold: Array,
    output_shape: Ints,
) -> tuple[Array, int]:
    picks = suppress(boxes, scores, max_output_size, iou_threshold, score_threshold).astype(np.int32)
    return _padded(picks, output_shape), len(picks)


@v5.kernel
def v5_kernel(
    boxes: Array,
    scores: Array,
    max_output_size: Array,
    iou_threshold: Array,
    score_threshold: Array,
    soft_nms_sigma: Array,
    output_shape: Ints,
) -> tuple[Array, Array, int]:
    sigma = scalar("soft_nms_sigma", soft_nms_sigma)
    require(sigma >= 0, f"soft_nms_sigma must be at least 0, not {sigma}")
    if sigma:
        _iou_threshold(iou_threshold)
        floor = scalar("score_threshold", score_threshold)
        picks, final = select_softly(boxes, scores, floor, int(max_output_size), sigma)
    else:
        picks = suppress(boxes, scores, max_output_size, iou_threshold, score_threshold)
        final = scores[picks]
    return _padded(picks.astype(np.int32), output_shape), _padded(final, output_shape), len(picks)


@with_overlaps.kernel
def with_overlaps_kernel(
    overlaps: Array, scores: Array, max_output_size: Array, overlap_threshold: Array, score_threshold: Array
) -> Array:
    threshold, floor = scalar("overlap_threshold", overlap_threshold), scalar("score_threshold", score_threshold)

    def excludes(first: Array, second: Array) -> Array:
        return np.asarray(overlaps.take(second * len(overlaps) + first[:, None]) > threshold)

    return select(scores[None], floor, int(max_output_size), excludes)


@combined.check
def check_combined(
    boxes: Spec, scores: Spec, max_output_size_per_class: Array, max_total_size: Array, pad_per_class: bool
) -> Checked:
    require_rank("scores", scores, 3)
    batch, count, classes = scores.shape
    require(
        boxes.shape in ((batch, count, 1, 4), (batch, count, classes, 4)),
        f"boxes must have shape [{batch}, {count}, 1 or {classes}, 4] to match scores, not {list(boxes.shape)}",
    )
    quota = _count("max_output_size_per_class", max_output_size_per_class, 1)
    total = _count("max_total_size", max_total_size, 1)
    limit = min(total, quota * classes)
    shape = (batch, limit if pad_per_class else total)
    return Checked((*shape, 4), shape, shape, [batch], quota=quota, limit=limit)


def _detect(boxes: Array, scores: Array, threshold: float, floor: float, limit: int, quota: int) -> Array:
    """Return one image's picks, padded with -1. All classes go through one pass, which can then stop early."""

    def located(candidates: Array) -> tuple[Array, Array]:
        classes, index = np.divmod(candidates, len(scores))
        return classes, boxes.reshape(-1, 4).take(index * boxes.shape[1] + classes % boxes.shape[1], 0)

    def excludes(first: Array, second: Array) -> Array:
        (classes, these), (other_classes, those) = located(first), located(second)
        return np.asarray((overlaps_of(these, those) > threshold) & (classes[:, None] == other_classes))

    picks = select(np.ascontiguousarray(scores.T), floor, limit, excludes, quota)
    return np.concatenate([picks, np.full(limit - len(picks), -1)])


@combined.kernel
def combined_kernel(
    boxes: Array,
    scores: Array,
    iou_threshold: Array,
    score_threshold: Array,
    clip_boxes: bool,
    quota: int,
    limit: int,
    output_shape: Ints,
) -> tuple[Array, ...]:
    threshold, floor = _iou_threshold(iou_threshold), scalar("score_threshold", score_threshold)
    outputs = [np.zeros(output_shape[:rank], np.float32) for rank in (3, 2, 2)]
    if not scores.size:
        return (*outputs, np.zeros(len(boxes), np.int32))
    images, count, classes = scores.shape
    limit = min(limit, count * classes)
    if limit < 4 * images and limit * count * (classes + 50) < 2**20:  # Many small images: a step for each pick.
        picks = select_in_step(boxes, scores, threshold, floor, limit, quota)
    else:
        picks = np.stack([_detect(*pair, threshold, floor, limit, quota) for pair in zip(boxes, scores)])
    image, place = np.nonzero(picks >= 0)
    kind, index = np.divmod(picks[image, place], count)
    kept = boxes[image, index, kind % boxes.shape[2]]
    for output, values in zip(outputs, [kept.clip(0, 1) if clip_boxes else kept, scores[image, index, kind], kind]):
        output[image, place] = values
    return (*outputs, np.bincount(image, minlength=images))
