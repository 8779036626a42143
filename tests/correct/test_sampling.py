import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, map_coordinates

from napari_cest.correct.sampling import blurred, sample

shapes = st.tuples(*[st.integers(1, 12)] * 3)


@given(shapes, st.tuples(*[st.floats(0, 9)] * 3))
def test_the_blur_is_scipys_even_where_it_is_wider_than_the_image(shape, sigmas):
    image = np.random.default_rng(0).random(shape)
    expected = gaussian_filter(image, sigmas, mode="nearest", truncate=3)
    np.testing.assert_allclose(blurred(image, np.array(sigmas)), expected, atol=1e-5)


@given(shapes, st.integers(0, 1000))
def test_samples_are_scipys_inside_and_outside_the_image(shape, seed):
    rng = np.random.default_rng(seed)
    image, points = rng.random(shape, np.float32), rng.random((200, 3)) * shape
    matrix, offset = np.eye(3) + rng.normal(0, 0.1, (3, 3)), rng.normal(0, 1, 3)
    moved = points @ matrix.T + offset
    values, within = sample(image, points, matrix, offset)
    expected = map_coordinates(image, moved.T, float, order=1, mode="nearest")
    np.testing.assert_allclose(values, expected, atol=1e-6)
    assert (within == ((moved > -0.01) & (moved < np.array(shape) - 0.99)).all(axis=1)).all()
