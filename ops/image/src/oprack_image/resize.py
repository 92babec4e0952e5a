"""Ops that give images a new height and width."""

from functools import partial

import numpy as np

from oprack import DType, Tensor, float32, float64, raw_ops
from oprack.pack import FLOATS, Array, Checked, Ints, Op, Spec, cast, define, require, together
from oprack.pack.runtime import SymbolicSize
from oprack_image import _filters
from oprack_image._images import PIXELS, require_images, sized
from oprack_image._taps import Taps, interpolate, resample, resample_back

ALIGNMENT = "align_corners: bool = False, half_pixel_centers: bool = False"


def _tables(method: _filters.Method, old: Ints, new: Ints, align_corners: bool, centers: bool) -> dict[str, Taps]:
    require(not (align_corners and centers), "align_corners and half_pixel_centers cannot both be true")
    if any(isinstance(side, SymbolicSize) for side in (*old[1:3], *new[1:3])):
        return {}  # Only kernels need the tables, and those get real sizes.
    return {name: method(old[i], new[i], align_corners, centers) for i, name in ((1, "rows"), (2, "columns"))}


def resized_shape(images: Spec, size: Array) -> Ints:
    require_images("images", images)
    require(images.shape[3] > 0, f"images must have a channel, but has shape {list(images.shape)}")
    return sized("size", size, images.shape[0], images.shape[3], float32)


def original_shape(grads: Spec, original_image: Spec) -> Ints:
    require_images("grads", grads)
    require_images("original_image", original_image)
    require(
        grads.shape[::3] == original_image.shape[::3],
        f"grads {list(grads.shape)} and original_image {list(original_image.shape)} differ in batch or channels",
    )
    return original_image.shape


def resizing(name: str, doc: str, method: _filters.Method, attrs: str = ALIGNMENT, result: str = "float32") -> Op:
    op = define(f"{name}(images: T, size: static int32; {attrs}) -> resized_images: {result}", doc, T=PIXELS)

    @op.check
    def check(images: Spec, size: Array, align_corners: bool, half_pixel_centers: bool = False) -> Checked:
        shape = resized_shape(images, size)
        return Checked(shape, **_tables(method, images.shape, shape, align_corners, half_pixel_centers))

    return op


def resizing_gradient(name: str, method: _filters.Method) -> Op:
    """Define the op that is the gradient of `name`. Each of the two is the other's gradient."""
    signature = f"{name}Grad(grads: float32, original_image: T; {ALIGNMENT}) -> output: T"
    op = define(signature, f"Sends a gradient back through {name}.", T=FLOATS)

    @op.check
    def check(grads: Spec, original_image: Spec, align_corners: bool, half_pixel_centers: bool) -> Checked:
        shape = original_shape(grads, original_image)
        return Checked(shape, **_tables(method, shape, grads.shape, align_corners, half_pixel_centers))

    @op.kernel
    def kernel(grads: Array, rows: Taps, columns: Taps, output_dtype: DType) -> Array:
        return resample_back(grads, rows, columns, np.float64 if output_dtype == float64 else np.float32)

    @op.gradient("grads", "original_image")
    def gradient(grad: Tensor, grads_shape: Ints, align_corners: bool, half_pixel_centers: bool) -> tuple[Tensor, None]:
        forward = partial(getattr(raw_ops, name), align_corners=align_corners, half_pixel_centers=half_pixel_centers)
        return forward(images=grad, size=grads_shape[1:3]), None

    return op


bilinear = resizing("ResizeBilinear", "Resizes images, interpolating between 2 x 2 pixels.", _filters.bilinear)
bilinear.kernel(interpolate)
resizing_gradient("ResizeBilinear", _filters.bilinear)


@bilinear.gradient("images")
def bilinear_gradient(grad: Tensor, images: Tensor, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    return raw_ops.ResizeBilinearGrad(
        grads=grad, original_image=images, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


bicubic = resizing("ResizeBicubic", "Resizes images, fitting cubics through 4 x 4 pixels.", _filters.bicubic)
resizing_gradient("ResizeBicubic", _filters.bicubic)


@bicubic.gradient("images")
def bicubic_gradient(grad: Tensor, images: Tensor, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    return raw_ops.ResizeBicubicGrad(
        grads=grad, original_image=images, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


area = resizing(
    "ResizeArea",
    "Resizes images, averaging the area that each new pixel covers.",
    _filters.area,
    attrs="align_corners: bool = False",
)
together(bicubic, area).kernel(lambda images, rows, columns: resample(images, rows, columns))


nearest = resizing("ResizeNearestNeighbor", "Resizes images, copying the nearest pixel.", _filters.nearest, result="T")


@nearest.kernel(widen=False)
def nearest_kernel(images: Array, rows: Taps, columns: Taps) -> Array:
    if len(rows.index) < rows.length:  # Moving whole rows is the cheaper pass, so it gets the taller image.
        return images.take(rows.index[:, 0], 1).take(columns.index[:, 0], 2)
    return images.take(columns.index[:, 0], 2).take(rows.index[:, 0], 1)


@nearest.gradient("images")
def nearest_gradient(grad: Tensor, images_shape: Ints, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    return raw_ops.ResizeNearestNeighborGrad(
        grads=grad, size=images_shape[1:3], align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


nearest_grad = define(
    f"ResizeNearestNeighborGrad(grads: T, size: static int32; {ALIGNMENT}) -> output: T",
    "Sends a gradient back through ResizeNearestNeighbor, to images of the given size.",
    T=PIXELS,
)
nearest_grad.kernel(lambda grads, rows, columns: resample_back(grads, rows, columns, grads.dtype))


@nearest_grad.check
def check_nearest_grad(grads: Spec, size: Array, align_corners: bool, half_pixel_centers: bool) -> Checked:
    require_images("grads", grads)
    shape = sized("size", size, grads.shape[0], grads.shape[3], grads.dtype)
    return Checked(shape, **_tables(_filters.nearest, shape, grads.shape, align_corners, half_pixel_centers))


@nearest_grad.gradient("grads")
def nearest_grad_gradient(grad: Tensor, grads_shape: Ints, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    return raw_ops.ResizeNearestNeighbor(
        images=grad, size=grads_shape[1:3], align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


PLACEMENT = "scale: float32, translation: float32; kernel_type: string = 'lanczos3', antialias: bool = True"
scale_and_translate = define(
    f"ScaleAndTranslate(images: T, size: static int32, {PLACEMENT}) -> resized_images: float32",
    "Scales and shifts images onto a canvas of zeros, through a filter that may widen to prevent aliasing.",
    T=PIXELS,
)
scale_and_translate_grad = define(
    f"ScaleAndTranslateGrad(grads: T, original_image: T, {PLACEMENT}) -> output: T",
    "Sends a gradient back through ScaleAndTranslate.",
    T=float32,
)


def _check_placement(shape: Ints, scale: Spec, translation: Spec, kernel_type: str) -> Checked:
    for name, pair in (("scale", scale), ("translation", translation)):
        require(pair.shape == (2,), f"{name} must be [y, x], but has shape {list(pair.shape)}")
    names = ", ".join(_filters.FILTERS)
    require(kernel_type.lower() in _filters.FILTERS, f"kernel_type must be one of {names}, not {kernel_type!r}")
    return Checked(shape, kernel_type=kernel_type.lower())


@scale_and_translate.check
def check_scale(images: Spec, size: Array, scale: Spec, translation: Spec, kernel_type: str) -> Checked:
    return _check_placement(resized_shape(images, size), scale, translation, kernel_type)


@scale_and_translate_grad.check
def check_scale_grad(grads: Spec, original_image: Spec, scale: Spec, translation: Spec, kernel_type: str) -> Checked:
    return _check_placement(original_shape(grads, original_image), scale, translation, kernel_type)


def _placed(old: Ints, new: Ints, scale: Array, translation: Array, name: str, antialias: bool) -> tuple[Taps, Taps]:
    require((scale > 0).all(), f"scale must be positive, not {scale.tolist()}")
    require(not np.isnan(translation).any(), f"translation must be numbers, not {translation.tolist()}")
    rows, columns = (
        _filters.filtered(old[i + 1], new[i + 1], scale.item(i), translation.item(i), name, antialias) for i in (0, 1)
    )
    return rows, columns


@scale_and_translate.kernel
def scale_kernel(
    images: Array, scale: Array, translation: Array, kernel_type: str, antialias: bool, output_shape: Ints
) -> Array:
    return resample(images, *_placed(images.shape, output_shape, scale, translation, kernel_type, antialias))


@scale_and_translate_grad.kernel
def scale_grad_kernel(
    grads: Array, scale: Array, translation: Array, kernel_type: str, antialias: bool, output_shape: Ints
) -> Array:
    return resample_back(grads, *_placed(output_shape, grads.shape, scale, translation, kernel_type, antialias))


@scale_and_translate.gradient("images", "scale", "translation")
def scale_gradient(
    grad: Tensor, images: Tensor, scale: Tensor, translation: Tensor, kernel_type: str, antialias: bool
) -> tuple[Tensor, None, None]:
    backward = partial(raw_ops.ScaleAndTranslateGrad, kernel_type=kernel_type, antialias=antialias)
    result = backward(grads=grad, original_image=cast(images, float32), scale=scale, translation=translation)
    return cast(result, images.dtype), None, None


@scale_and_translate_grad.gradient("grads", "original_image", "scale", "translation")
def scale_grad_gradient(
    grad: Tensor, grads_shape: Ints, scale: Tensor, translation: Tensor, kernel_type: str, antialias: bool
) -> tuple[Tensor, None, None, None]:
    forward = partial(raw_ops.ScaleAndTranslate, kernel_type=kernel_type, antialias=antialias)
    return forward(images=grad, size=grads_shape[1:3], scale=scale, translation=translation), None, None, None
