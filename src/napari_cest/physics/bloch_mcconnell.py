"""Z-spectra from the Bloch–McConnell equations.

Continuous-wave saturation is solved in the Laplace domain where that is exact, and all else by
matrix exponentials.
"""

from typing import get_args

import numpy as np

from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress, run_in_chunks
from napari_cest.physics.laplace import saturate, still_rings
from napari_cest.physics.line_shapes import absorption_s
from napari_cest.physics.propagation import delay_readout, propagate
from napari_cest.physics.pulses import CONTINUOUS, PulseTrain, amplitude_nodes
from napari_cest.physics.tissue import MtModel, Pool, Tissue

_POINTS_PER_CHUNK = 8192


def z_spectra(
    tissue: Tissue,
    offsets_ppm: np.ndarray,
    *,
    mhz: float,
    b1_ut: float,
    tsat_s: float,
    pulses: PulseTrain = CONTINUOUS,
    delay_s: float = 0.0,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Water's Mz, (offset, *batch), ``delay_s`` after saturation from equilibrium.

    The values of ``tissue`` broadcast to the batch's shape.
    """
    offsets = np.asarray(offsets_ppm, float)
    if not (
        offsets.ndim == 1
        and np.isfinite([mhz, b1_ut, tsat_s, delay_s, *offsets]).all()
        and min(mhz, tsat_s) > 0
        and min(b1_ut, delay_s) >= 0
    ):
        raise CestError(
            "Cannot simulate this protocol. Give a list of finite offsets, a positive frequency "
            "and saturation time, and no negative B1 or delay."
        )
    table, relative_b1 = _pool_table(tissue, mhz)
    pools = table.reshape(-1, *table.shape[-2:])
    omega1 = 2 * np.pi * MHZ_PER_TESLA * b1_ut * relative_b1.ravel()
    offsets = 2 * np.pi * mhz * offsets
    z = np.empty((len(pools), len(offsets)))
    if z.size == 0:
        return z.T.reshape(len(offsets), *relative_b1.shape)

    by_matrix = still_rings(pools, tsat_s) | (not pulses.continuous)
    pulse_s, pause_s = pulses.timing_s(tsat_s)
    train = (int(pulses.count), float(pulse_s), float(pause_s), bool(pulses.spoiled))
    plans = _plan_pulses(pulses, pulse_s, omega1.max(), pools, offsets) if by_matrix.any() else []

    def simulate(chunk: slice) -> None:
        semisolid = pools[chunk, -1, :, None]
        absorption = absorption_s(
            tissue.mt_model, semisolid[:, 0] - offsets, 1 / semisolid[:, 3], mhz
        )
        readout = delay_readout(pools[chunk], delay_s)
        chosen = ~by_matrix[chunk]
        if chosen.any():
            z[chunk][chosen] = saturate(
                pools[chunk][chosen],
                offsets,
                absorption[chosen],
                omega1[chunk][chosen],
                readout[chosen],
                float(tsat_s),
            )
        chosen = by_matrix[chunk]
        for columns, nodes, weights in plans:
            points = np.ix_(chosen, columns)
            z[chunk][points] = propagate(
                pools[chunk][chosen],
                offsets[columns],
                absorption[points],
                omega1[chunk][chosen],
                readout[chosen],
                nodes,
                weights,
                *train,
            )

    size = max(1, _POINTS_PER_CHUNK // len(offsets))
    run_in_chunks(simulate, len(z), size=size, progress=progress)
    return z.T.reshape(len(offsets), *relative_b1.shape)


def _pool_table(tissue: Tissue, mhz: float) -> tuple[np.ndarray, np.ndarray]:
    """(*batch, pool, property), and each tissue's relative B1.

    The pools are water, the solutes, then the semisolid; the properties are the shift in rad/s,
    f, k, R2 and R1.
    """
    if tissue.mt_model not in get_args(MtModel):
        raise CestError(
            f"There is no MT model {tissue.mt_model!r}. Choose {', '.join(get_args(MtModel))}."
        )
    pools = [Pool(0.0, 1.0, 0.0, tissue.t2_s, tissue.t1_s), *tissue.solutes]
    if tissue.mt:
        pools.append(tissue.mt)
    if tissue.mt is None or tissue.mt_model == "three-component":
        pools.append(Pool(0.0, 0.0, 0.0, 1.0))
    columns = [(p.shift_ppm, p.fraction, p.exchange_per_s, p.t2_s, p.t1_s) for p in pools]
    try:
        b0_ppm, relative_b1, *values = np.broadcast_arrays(
            tissue.b0_ppm, tissue.relative_b1, *(value for pool in columns for value in pool)
        )
    except ValueError:
        raise CestError("The tissue's arrays do not broadcast. Give them one shape.") from None
    table = np.stack(values, axis=-1, dtype=float).reshape(*b0_ppm.shape, len(pools), 5)
    table[..., 0] = 2 * np.pi * mhz * (table[..., 0] + b0_ppm[..., None])
    if not (
        np.isfinite(table).all()
        and (table[..., 1:3] >= 0).all()
        and (table[..., 3:] > 0).all()
        and ((relative_b1 >= 0) & (relative_b1 < np.inf)).all()
    ):
        raise CestError(
            "Cannot simulate this tissue. Give finite values, a positive T1 and T2, and no "
            "negative fraction, exchange rate or relative B1."
        )
    table[..., 3:] = 1 / table[..., 3:]
    return table, relative_b1


def _plan_pulses(
    pulses: PulseTrain, pulse_s: float, omega1: float, pools: np.ndarray, offsets: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each group of offsets that needs the same steps: its columns, nodes and weights."""
    shifts = pools[:, :-1, 0]
    detuning_hz = np.maximum(offsets - shifts.min(), shifts.max() - offsets) / (2 * np.pi)
    needed = pulses.steps_needed(pulse_s, omega1, detuning_hz)
    plans = []
    for steps in np.unique(needed):
        envelope = pulses.envelope(steps)
        step_radians = omega1 * pulse_s / len(envelope)
        plans.append((needed == steps, *amplitude_nodes(envelope, step_radians)))
    return plans
