"""The cases of the BMsim challenge, for this simulator and for BMCTool."""

from dataclasses import dataclass

import numpy as np

from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.physics.pulses import CONTINUOUS, PulseTrain
from napari_cest.physics.tissue import Pool, Tissue

MHZ = 3 * MHZ_PER_TESLA
CREATINE = Tissue(3.0, 2.0, (Pool(1.9, 5e-4, 50, 0.1, 1.05),))
WHITE_MATTER = Tissue(
    1.0,
    0.04,
    (
        Pool(3.5, 0.0009009, 50, 0.1, 1.0),
        Pool(2.0, 0.0009009, 1000, 0.1, 1.0),
        Pool(-3.0, 0.0045, 20, 0.005, 1.3),
    ),
    Pool(-3.0, 0.1351, 30, 4e-5, 1.0),
    mt_model="three-component",
)


@dataclass
class Case:
    tissue: Tissue
    b1_ut: float
    tsat_s: float
    pulses: PulseTrain = CONTINUOUS
    delay_s: float = 0.0065

    def ours(self, offsets_ppm):
        return z_spectra(
            self.tissue,
            offsets_ppm,
            mhz=MHZ,
            b1_ut=self.b1_ut,
            tsat_s=self.tsat_s,
            pulses=self.pulses,
            delay_s=self.delay_s,
        )

    def bmctool(self, offsets_ppm):
        """BMCTool's simulation of the same pools and sequence, ready to run."""
        from bmctool.parameters.Parameters import Parameters
        from bmctool.simulation.BMCSim import BMCSim

        tissue = self.tissue
        pools = [
            {"f": p.fraction, "t1": p.t1_s, "t2": p.t2_s, "k": p.exchange_per_s, "dw": p.shift_ppm}
            for p in (*tissue.solutes, *filter(None, [tissue.mt]))
        ]
        settings = {"water_pool": {"f": 1.0, "t1": tissue.t1_s, "t2": tissue.t2_s}}
        if tissue.mt and tissue.mt_model != "three-component":
            settings["mt_pool"] = pools.pop() | {"lineshape": tissue.mt_model.replace("-", "")}
        settings["cest_pool"] = {f"pool {n}": pool for n, pool in enumerate(pools)}
        settings |= {"b0": 3, "gamma": 2 * np.pi * MHZ_PER_TESLA, "b0_inhom": 0}
        parameters = Parameters.from_dict(settings | {"rel_b1": tissue.relative_b1})
        return BMCSim(parameters, self._sequence(offsets_ppm), verbose=False)

    def _sequence(self, offsets_ppm):
        import pypulseq as pp

        pulse_s, pause_s = np.round(self.pulses.timing_s(self.tsat_s), 9)
        envelope_hz = MHZ_PER_TESLA * self.b1_ut * self.pulses.envelope(200)
        angle = 2 * np.pi * envelope_hz.mean() * pulse_s
        sequence = pp.Sequence()
        for hz in MHZ * np.asarray(offsets_ppm):
            for n in range(self.pulses.count):
                if n and pause_s:
                    sequence.add_block(pp.make_delay(pause_s))
                shared = {"freq_offset": hz, "phase_offset": 2 * np.pi * (hz * pulse_s * n % 1)}
                if np.ptp(envelope_hz):
                    dwell = pulse_s / len(envelope_hz)
                    pulse = pp.make_arbitrary_rf(envelope_hz, angle, dwell=dwell, **shared)
                else:
                    pulse = pp.make_block_pulse(angle, duration=pulse_s, **shared)
                sequence.add_block(pulse)
            if self.delay_s:
                sequence.add_block(pp.make_delay(self.delay_s))
            sequence.add_block(pp.make_adc(1, duration=1e-3))
        sequence.set_definition("offsets_ppm", np.asarray(offsets_ppm))
        return sequence


def bmsim_case(number, folder):
    pulse_hz = np.loadtxt(folder / "case_5" / "rf_pulse.csv", delimiter=",")[:, 1]
    peak_ut = pulse_hz.max() / MHZ_PER_TESLA
    train = PulseTrain(36, 50 / 55, pulse_hz, "peak")
    return {
        1: Case(CREATINE, 2, 15),
        2: Case(CREATINE, 2, 2),
        3: Case(WHITE_MATTER, 2, 2),
        4: Case(WHITE_MATTER, 3.7, 0.005),
        5: Case(CREATINE, peak_ut, 0.05, PulseTrain(1, 1, pulse_hz, "peak")),
        6: Case(CREATINE, peak_ut, 1.975, train),
        7: Case(WHITE_MATTER, peak_ut, 1.975, train),
        8: Case(WHITE_MATTER, 3.7, 0.0101, PulseTrain(2, 5 / 5.1, "block", "peak")),
    }[number]
