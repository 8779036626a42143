import numpy as np
import pytest

from napari_cest.data.errors import CestError
from napari_cest.physics.pulses import PulseTrain


@pytest.mark.parametrize("shape", ["block", "gaussian", "sinc-gaussian", np.array([1, 3, 2])])
def test_b1_is_stated_over_a_pulse_and_a_pause(shape):
    def period(measure):
        envelope = PulseTrain(4, 0.5, shape, measure).envelope()
        return np.r_[envelope, np.zeros(len(envelope))]

    assert np.mean(period("rms") ** 2) == pytest.approx(1)
    assert period("mean").mean() == pytest.approx(1)
    assert period("peak").max() == pytest.approx(1, abs=1e-4)


def test_the_saturation_time_ends_with_the_last_pulse():
    assert PulseTrain(36, 50 / 55).timing_s(1.975) == pytest.approx((0.05, 0.005))


@pytest.mark.parametrize(
    "settings",
    [
        {"count": 0},
        {"count": 2.5},
        {"duty_cycle": 50},
        {"shape": "fermi"},
        {"shape": np.zeros(4)},
        {"shape": np.array([1, np.nan])},
        {"shape": np.array([1j, 1])},
        {"b1_measure": "power"},
    ],
)
def test_an_impossible_train_is_refused(settings):
    with pytest.raises(CestError):
        PulseTrain(**settings)
