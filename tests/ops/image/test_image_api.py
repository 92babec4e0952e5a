"""`oprack.image` against plain NumPy. benchmarks/api_cases compares it with TensorFlow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oprack as tf
from oprack_kit.testing import uniform

IMAGE = uniform(6, 8, 3, low=0, high=1, dtype=np.float32)


def test_a_size_may_be_numpy_floats():
    assert tf.image.resize(IMAGE, np.array(IMAGE.shape[:2]) * 0.6).shape == (3, 4, 3)


@pytest.mark.parametrize("shape", [None, [None, None, 3]])
def test_turning_by_a_traced_number_of_quarters(shape):
    turn = tf.function(tf.image.rot90, input_signature=[tf.TensorSpec(shape), tf.TensorSpec([], "int32")])
    for k in range(-1, 5):
        assert_array_equal(turn(IMAGE, k), np.rot90(IMAGE, k))


def test_colour_spaces_go_there_and_back():
    for space in "hsv", "yiq", "yuv":
        converted = getattr(tf.image, f"rgb_to_{space}")(IMAGE)
        assert_allclose(getattr(tf.image, f"{space}_to_rgb")(converted), IMAGE, atol=1e-5)
    assert_allclose(tf.image.rgb_to_yuv([1.0, 1.0, 1.0]), [1, 0, 0], atol=1e-6)


def test_adjusting_integers_clips_them():
    pixel = np.uint8([[[200, 100, 0]]])
    assert_array_equal(tf.image.adjust_brightness(pixel, 0.4), [[[255, 202, 102]]])
    assert_array_equal(tf.image.adjust_gamma(pixel, 2), [[[157, 39, 0]]])
    assert_array_equal(tf.image.adjust_hue(pixel, 1 / 3), [[[0, 200, 100]]])
    assert_array_equal(tf.image.adjust_saturation(pixel, 0), [[[200, 200, 200]]])


def test_lower_jpeg_quality_is_further_from_the_image():
    low, high = (tf.image.psnr(IMAGE, tf.image.adjust_jpeg_quality(IMAGE, quality), 1) for quality in (5, 100))
    assert low < high


def test_each_image_of_a_batch_is_flipped_by_itself():
    flipped = tf.image.stateless_random_flip_left_right(np.stack([IMAGE] * 12), [1, 2]).numpy()
    assert {image.tobytes() for image in flipped} == {IMAGE.tobytes(), IMAGE[:, ::-1].tobytes()}


def test_a_random_crop_reaches_every_place_and_must_fit():
    assert {int(tf.image.stateless_random_crop(np.arange(5), [3], [seed, 0])[0]) for seed in range(30)} == {0, 1, 2}
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.image.random_crop(IMAGE, [7, 8, 3])


def test_edges_of_a_ramp():
    ramp = np.arange(12, dtype=np.float32).reshape(1, 3, 4, 1)
    down, right = tf.image.image_gradients(ramp)
    assert_array_equal(down[0, :, 0, 0], [4, 4, 0])
    assert_array_equal(right[0, 0, :, 0], [1, 1, 1, 0])
    assert_array_equal(tf.image.sobel_edges(ramp)[0, 1, 1, 0], [32, 8])
    assert_array_equal(tf.image.total_variation(ramp), [8 * 4 + 9])


def test_similarity():
    dark, light = np.full((2, 12, 12, 1), 0.2, np.float32), np.full((12, 12, 1), 0.3, np.float32)
    brightness = (2 * 0.2 * 0.3 + 1e-4) / (0.2**2 + 0.3**2 + 1e-4)
    assert_allclose(tf.image.psnr(dark, light, 1), [20, 20], 1e-5)
    assert_allclose(tf.image.ssim(dark, light, 1), [brightness] * 2, 1e-3)
    assert_allclose(tf.image.ssim_multiscale(dark, light, 1, [0.5, 2], 3), [brightness**2] * 2, 1e-3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="filter_size"):
        tf.image.ssim(IMAGE, IMAGE, 1)


def test_padded_suppression_of_a_batch_skips_empty_boxes():
    boxes = np.float32([[[0, 0, 1, 1], [0, 0, 1, 0.5], [0, 0, 0, 0], [2, 2, 3, 3]]] * 2)
    indices, counts = tf.image.non_max_suppression_padded(
        boxes, [[4, 3, 2, 1.0], [1, 2, 3, 4.0]], 3, pad_to_max_output_size=True
    )
    assert_array_equal(indices, [[0, 3, 0], [3, 1, 0]])
    assert_array_equal(counts, [2, 2])


@pytest.mark.parametrize("fraction", [0.6, np.float32(0.6), tf.constant(0.6)])
def test_central_crop_rounds_in_the_type_of_its_fraction(fraction):
    assert tf.image.central_crop(tf.zeros(np.array([5.0, 7.0, 1.0])), fraction).shape == [3, 5, 1]
