import numpy as np
import pytest
from scipy.integrate import quad

from napari_cest.physics.line_shapes import absorption_s

T2_S = 1e-5


@pytest.mark.parametrize("line", ["lorentzian", "gaussian", "super-lorentzian"])
def test_every_line_has_unit_area(line):
    omega = np.geomspace(1e-2, 1e10, 20001)
    area = 2 * np.trapezoid(absorption_s(line, omega, T2_S, 100) / np.pi, omega)
    assert area == pytest.approx(1, abs=5e-3)


@pytest.mark.parametrize("omega", [700, -5e3, 4e4, 2e5])
def test_the_super_lorentzian_is_its_integral_over_orientations(omega):
    def integrand(u):
        t2 = T2_S / abs(3 * u**2 - 1)
        return np.sqrt(2 * np.pi) * t2 * np.exp(-2 * (omega * t2) ** 2)

    expected = quad(integrand, 0, 1, points=[3**-0.5], epsabs=1e-14, limit=200)[0]
    assert absorption_s("super-lorentzian", omega, T2_S, 100) == pytest.approx(expected, rel=1e-3)


def test_the_super_lorentzian_is_smooth_across_its_centre():
    values = absorption_s("super-lorentzian", np.linspace(0, 2000, 201), T2_S, 100)
    assert (np.diff(values) < 0).all()
    assert abs(np.diff(values, 2)).max() < 1e-3 * values[0]
