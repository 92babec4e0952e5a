"""The functions of `signal`."""

import numpy as np

from api_cases import complexes, floats, raises, ranked


def doubles(*shape):
    return floats(*shape, dtype=np.float64)


def round_trip(tf, x=doubles(2, 40)):
    spectra = tf.signal.stft(x, 8, 2)
    return tf.signal.inverse_stft(spectra, 8, 2, window_fn=tf.signal.inverse_stft_window_fn(2))


CASES = [
    lambda tf, x=complexes(2, 3, 4): [getattr(tf.signal, f"{i}fft{n}")(x) for i in ("", "i") for n in ("", "2d", "3d")],
    lambda tf, x=floats(2, 5): (tf.signal.rfft(x), tf.signal.rfft(x, [8]), tf.signal.rfft(x, [4])),
    lambda tf, x=floats(2, 3, 5): (tf.signal.rfft2d(x), tf.signal.rfft2d(x, [4, 4])),
    lambda tf, x=floats(2, 3, 5): tf.signal.rfft3d(tf.stop_gradient(x), [2, 4, 6]),
    lambda tf, x=floats(2, 6): (tf.signal.irfft(tf.signal.rfft(x)), tf.signal.irfft(tf.signal.rfft(x), [9])),
    lambda tf, x=floats(2, 3, 6): tf.signal.irfft2d(tf.signal.rfft2d(x)),
    lambda tf, x=floats(2, 3, 6): tf.signal.irfft3d(tf.signal.rfft3d(tf.stop_gradient(x))),
    ranked(lambda tf, x=floats(3, 4): (tf.signal.fftshift(x), tf.signal.ifftshift(x, 0), tf.signal.fftshift(x, [-1]))),
    lambda tf, x=doubles(2, 5): [tf.signal.dct(x, kind) for kind in (1, 2, 3, 4)],
    lambda tf, x=doubles(2, 6): [tf.signal.idct(x, kind, norm="ortho") for kind in (2, 3, 4)],
    lambda tf, x=floats(2, 5): (tf.signal.dct(x, n=3), tf.signal.dct(x, 3, n=8)),
    lambda tf: [
        f(n, p) for f in (tf.signal.hann_window, tf.signal.hamming_window) for n in (1, 5, 6) for p in (True, False)
    ],
    lambda tf: [f(n) for f in (tf.signal.kaiser_window, tf.signal.vorbis_window) for n in (1, 5, 6)],
    lambda tf: [tf.signal.kaiser_bessel_derived_window(n, 4.0) for n in (5, 6)],
    lambda tf, x=floats(2, 11): (
        tf.signal.frame(x, 4, 3),
        tf.signal.frame(x, 4, 3, True, 7),
        tf.signal.frame(x, 20, 3),
    ),
    lambda tf, x=floats(7, 2): tf.signal.frame(x, 3, 2, pad_end=True, axis=0),
    lambda tf, x=floats(2, 3, 5): [tf.signal.overlap_and_add(x, step) for step in (2, 5)],
    lambda tf, x=floats(2, 40): (tf.signal.stft(x, 6, 3), tf.signal.stft(x, 8, 5, 16, None, True)),
    lambda tf, x=floats(2, 40): tf.signal.inverse_stft(tf.signal.stft(x, 6, 3), 6, 3),
    round_trip,
    lambda tf, x=doubles(2, 24): (tf.signal.mdct(x, 8), tf.signal.mdct(x, 8, None, True, "ortho")),
    lambda tf, x=doubles(2, 3, 4): (tf.signal.inverse_mdct(x), tf.signal.inverse_mdct(x, None, "ortho")),
    lambda tf: tf.signal.linear_to_mel_weight_matrix(dtype=tf.float64),
    lambda tf: tf.signal.linear_to_mel_weight_matrix(5, 17, 16000, 0.0, 8000.0),
    lambda tf, x=floats(2, 7): tf.signal.mfccs_from_log_mel_spectrograms(x),
    raises(lambda tf: tf.signal.linear_to_mel_weight_matrix(upper_edge_hertz=5000)),
    raises(lambda tf, x=floats(24): tf.signal.mdct(x, 6)),
    raises(lambda tf, x=floats(4): tf.signal.dct(x, 1, norm="ortho")),
]
