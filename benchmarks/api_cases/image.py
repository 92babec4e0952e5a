"""oprack.image."""

import numpy as np

from api_cases import Case, floats, ints, no_gradient, raises, ranked

ONE, BATCH, BYTES = (
    floats(6, 8, 3, low=0, high=1),
    floats(4, 6, 8, 3, low=0, high=1),
    ints(9, 8, 3, high=256, dtype="u1"),
)
LARGE, SEED = floats(2, 25, 23, 2, low=0, high=1), np.int32([3, 4])
NOISY = LARGE + floats(2, 25, 23, 2, low=0, high=0.2)
BOXES, SCORES = np.sort(floats(2, 12, 2, 2, low=0, high=1), 2).reshape(2, 12, 4), floats(2, 12, low=0, high=1)


def seeded(tf, x=ONE, batch=BATCH):
    tf.random.set_seed(1)
    image = tf.image
    return [
        *(flip(y) for flip in (image.random_flip_left_right, image.random_flip_up_down) for y in (x, x, batch)),
        *(change(x, 0.3) for change in (image.random_brightness, image.random_hue)),
        *(change(x, 0.5, 2) for change in (image.random_contrast, image.random_saturation)),
        image.random_crop(x, [3, 4, 3]),
        image.random_jpeg_quality(x, 20, 90).shape.as_list(),
    ]


CASES = [
    lambda tf, x=ONE: tf.image.resize(x, np.array([4.7, 11.0])),
    lambda tf, x=BATCH: tf.image.resize(x, [3, 9], "lanczos3", preserve_aspect_ratio=True, antialias=True),
    lambda tf, x=BATCH, size=np.int32([3, 9]): tf.image.resize(x, size, "nearest"),
    # TensorFlow takes an input of unknown rank for one image. Here it may be a batch, so the rank stays unknown.
    ranked(lambda tf, x=ONE: [tf.image.resize_with_pad(x, 5, 5), tf.image.resize_with_crop_or_pad(x, 9, 5)]),
    lambda tf, x=BATCH: [tf.image.crop_to_bounding_box(x, 1, 2, 3, 4), tf.image.pad_to_bounding_box(x, 1, 2, 9, 12)],
    lambda tf, x=ONE: [tf.image.central_crop(x, 0.5), tf.image.flip_left_right(x), tf.image.flip_up_down(x)],
    lambda tf, x=ONE: [tf.image.transpose(x), *(tf.image.rot90(x, k) for k in range(-1, 3))],
    lambda tf, x=BATCH, k=np.int32(3): tf.image.rot90(x, k),
    lambda tf, x=BATCH: tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
    no_gradient(lambda tf, x=BATCH, at=floats(4, 2) / 2: tf.image.extract_glimpse(x, [3, 4], at, noise="zero")),
    lambda tf, x=ONE: [tf.image.rgb_to_yiq(x), tf.image.yiq_to_rgb(x), tf.image.rgb_to_yuv(x), tf.image.yuv_to_rgb(x)],
    lambda tf, x=ONE: [tf.image.rgb_to_hsv(x), tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x))],
    no_gradient(lambda tf, x=ONE: [tf.image.hsv_to_rgb(x), tf.image.convert_image_dtype(x * 2, tf.uint8, True)]),
    lambda tf, x=BATCH: [
        tf.image.per_image_standardization(x),
        tf.image.adjust_brightness(x, 0.2),
        tf.image.adjust_gamma(x, 2, 3),
    ],
    no_gradient(
        lambda tf, x=BATCH: [
            tf.image.adjust_contrast(x, 2),
            tf.image.adjust_hue(x, 0.2),
            tf.image.adjust_saturation(x, 2),
        ]
    ),
    lambda tf, x=BYTES: [
        tf.image.adjust_brightness(x, 0.2),
        tf.image.adjust_gamma(x, 0.5),
        tf.image.adjust_contrast(x, 2.0),
    ],
    lambda tf, x=BYTES: [tf.image.adjust_hue(x, 0.2), tf.image.adjust_saturation(x, 0.5)],
    lambda tf, x=BYTES: tf.image.adjust_jpeg_quality(x, 60, "INTEGER_ACCURATE"),
    raises(lambda tf, x=ONE: tf.image.adjust_gamma(x, -1)),
    raises(lambda tf, x=ONE: tf.image.random_contrast(x, 2, 1)),
    raises(lambda tf, x=ONE: tf.image.random_crop(x, [7, 8, 3])),
    Case(seeded, skip=("gradient", "static", "sizes", "rank", "traced_gradient")),
    lambda tf, x=BATCH, s=SEED: [
        tf.image.stateless_random_flip_left_right(x, s),
        tf.image.stateless_random_flip_up_down(x[0], s),
    ],
    lambda tf, x=ONE, s=SEED: [
        tf.image.stateless_random_brightness(x, 0.3, s),
        tf.image.stateless_random_crop(x, [2, 3, 3], s),
    ],
    no_gradient(
        lambda tf, x=ONE, s=SEED: [
            tf.image.stateless_random_contrast(x, 0.5, 2, s),
            tf.image.stateless_random_hue(x, 0.4, s),
            tf.image.stateless_random_saturation(x, 0.5, 2, s),
        ]
    ),
    Case(lambda tf, x=BYTES, s=SEED: tf.image.stateless_random_jpeg_quality(x, 20, 90, s), values=False),
    no_gradient(lambda tf, b=BOXES, s=SEED: tf.image.stateless_sample_distorted_bounding_box([40, 50, 3], b, s)),
    Case(lambda tf: tf.image.sample_distorted_bounding_box([40, 50, 3], BOXES, area_range=[0.2, 0.5]), values=False),
    lambda tf, x=BATCH: [tf.image.image_gradients(x), tf.image.sobel_edges(x), tf.image.total_variation(x)],
    lambda tf, a=LARGE, b=NOISY: [tf.image.psnr(a, b, 1.0), tf.image.ssim(a, b, 1.0)],
    lambda tf, a=LARGE[0], b=NOISY: tf.image.ssim(a, b, 1.0, 4, return_index_map=True),
    lambda tf, a=BYTES: [tf.image.psnr(a, a // 2, 255), tf.image.ssim(a, a // 2, 255, 5)],
    lambda tf, a=LARGE, b=NOISY: tf.image.ssim_multiscale(a, b, 1.0, [0.2, 0.3, 0.5], 5),
    raises(lambda tf, a=ONE: tf.image.ssim(a, a, 1.0)),
    no_gradient(
        lambda tf, b=BOXES[0], s=SCORES[0]: [
            tf.image.non_max_suppression(b, s, 5, 0.2),
            tf.image.non_max_suppression_with_scores(b, s, 5, soft_nms_sigma=0.3),
            tf.image.non_max_suppression_overlaps(b[:, :1] * b[:, 1], s, 5, 0.1),
        ]
    ),
    no_gradient(lambda tf, b=BOXES[0], s=SCORES[0]: tf.image.non_max_suppression_padded(b, s, 9, 0.2, 0.3)),
    Case(
        lambda tf, b=BOXES, s=SCORES: tf.image.non_max_suppression_padded(b, s, 9, 0.2, 0.3, True),
        skip=("gradient", "traced_gradient", "rank"),
    ),
    no_gradient(lambda tf, b=BOXES[:, :, None], s=SCORES[..., None]: tf.image.combined_non_max_suppression(b, s, 3, 4)),
    lambda tf, x=BATCH, b=BOXES[0, :3]: tf.image.crop_and_resize(x, b, [0, 3, 1], [2, 3]),
    no_gradient(lambda tf, x=LARGE[..., :1], b=BOXES: tf.image.draw_bounding_boxes(x, b, np.array([[2.0], [3.0]]))),
    lambda tf, x=BYTES: [
        tf.io.decode_png(tf.io.encode_png(x), 3),
        tf.io.decode_image(tf.io.encode_png(x), dtype=tf.float32),
    ],
    lambda tf, x=BYTES: [f(tf.io.encode_jpeg(x)) for f in (tf.io.is_jpeg, tf.io.extract_jpeg_shape)],
    Case(lambda tf, x=BYTES: tf.io.decode_and_crop_jpeg(tf.io.encode_jpeg(x), [1, 2, 3, 4], 3), values=False),
]
