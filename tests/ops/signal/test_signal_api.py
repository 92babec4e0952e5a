import numpy as np
import pytest
import scipy.fft
from numpy.testing import assert_allclose

import oprack as tf

x = np.random.default_rng(0).normal(size=(3, 4, 40))


@pytest.mark.parametrize("norm", [None, "ortho", "forward"])
@pytest.mark.parametrize("lengths, axes", [(None, None), ([5, 2], [-1, 0]), ([6, 7], [0, 1])])
def test_transforms_over_chosen_axes(lengths, axes, norm):
    for name, value in [("fft", x + 1j), ("ifft", x + 1j), ("rfft", x), ("irfft", x + 1j * x[::-1])]:
        expected = getattr(scipy.fft, f"{name}n")(value, lengths, axes, norm)
        assert_allclose(getattr(tf.signal, f"{name}nd")(value, lengths, axes, norm), expected, atol=1e-10)


@pytest.mark.parametrize("kind, norm", [(1, None), *((kind, norm) for kind in (2, 3, 4) for norm in (None, "ortho"))])
def test_cosine_transforms(kind, norm):
    assert_allclose(tf.signal.dct(x, kind, 5, 1, norm), scipy.fft.dct(x, kind, 5, 1, norm), atol=1e-12)


def test_inverses_recover_all_but_the_ends():
    window_fn = tf.signal.inverse_stft_window_fn(3)
    again = tf.signal.inverse_stft(tf.signal.stft(x, 10, 3), 10, 3, window_fn=window_fn)
    assert_allclose(again[..., 10:30], x[..., 10:30])
    for window_fn in (tf.signal.vorbis_window, tf.signal.kaiser_bessel_derived_window, None):
        again = tf.signal.inverse_mdct(tf.signal.mdct(x, 8, window_fn), window_fn)
        assert_allclose(again[..., 4:36], x[..., 4:36])


def test_mel_bands_share_each_bin_between_their_peaks():
    weights = tf.signal.linear_to_mel_weight_matrix(10, 65, 8000, 0, 4000).numpy()
    assert weights.shape == (65, 10) and not weights[0].any()
    assert_allclose(weights[5:45].sum(1), 1, rtol=1e-6)
    with pytest.raises(ValueError, match="half of sample_rate"):
        tf.signal.linear_to_mel_weight_matrix(upper_edge_hertz=4001)
