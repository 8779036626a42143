"""Each careless input gives the truth or a refusal, through the API and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from careless import CASES, TRUE, Lab, X, signal

import napari_cest as nc
from napari_cest.cli import main


def by_api(options, out):
    result = nc.run(**options)
    means = {row.map: row.mean for row in result.regions.stats if row.roi == "tumour"}
    return means, " ".join(result.analysis.headlines.values())


def by_command(options, out):
    arguments = ["run", options["cest"], "--out", str(out), "--figures", "none"]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name != "cest" and value not in (None, False):
            arguments += [flag] if value is True else [f"{flag}={x}" for x in np.ravel(value)]
    main(arguments)
    stats = pd.read_csv(out / "roi_stats.csv").query("roi == 'tumour'")
    report = (out / "report.html").read_text(encoding="utf-8")
    return dict(zip(stats["map"], stats["mean"], strict=True)), report


@pytest.mark.parametrize("way", [by_api, by_command])
@pytest.mark.parametrize("name", CASES)
def test_the_truth_or_a_refusal(name, way, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_cest.report.export._write_figures", lambda *arguments: {})
    case, options, out = CASES[name], Lab(tmp_path / "in").options(name), tmp_path / "out"
    if case.answer or case.refusal:
        with pytest.raises((nc.CestError, SystemExit), match=case.refusal or None) as stop:
            way(options, out)
        assert not out.exists()
        if case.refusal:
            return
        refusal = stop.value.__context__ if way is by_command else stop.value
        (answer,) = (each for each in refusal.answers if each.label.startswith(case.answer))
        # The message names every setting that the answer makes, as a terminal has no buttons.
        assert any(f"({setting}" in str(refusal) for setting in answer.settings)
        options |= answer.settings
    means, headers = way(options, out)
    assert {name: means[name] for name in case.maps} == {name: TRUE[name] for name in case.maps}
    assert f"{case.unused} unused" in headers if case.unused else " unused;" not in headers


def test_typed_offsets_keep_all_that_the_sidecar_states(tmp_path):
    facts = {"b1_ut": 0.9, "tsat_s": 2, "recovery_s": 3, "pulse_count": 20, "duty_cycle": 0.5}
    scan = Lab(tmp_path).scan(**facts, pulse_shape="gaussian")
    series = nc.load(scan, offsets=nc.load(scan).offsets_ppm)
    assert series.protocol == nc.Protocol(300, pulse_shape="gaussian", **facts)
    assert series.acquisition.sources["b1_ut"].count("sidecar") == 1
    assert (series.acquisition.tsat_s[1:] == 2).all()


def test_a_converted_scan_keeps_each_frames_power(tmp_path):
    scan = Lab(tmp_path).options("two_powers_in_one_scan")["cest"]
    main(["convert", scan, "--out", str(tmp_path / "copy.nii.gz")])
    assert set(json.loads((tmp_path / "copy.json").read_text())["b1_ut"]) == {0, 1, 2}
    copy = nc.load(tmp_path / "copy.nii.gz", b1=2)
    assert (
        nc.normalize(copy).values[-1, 0, 15, 16]
        < nc.normalize(nc.load(scan, b1=1)).values[-1, 0, 15, 16] - 0.04
    )


def test_a_scans_own_powers_correct_b1(tmp_path):
    lab = Lab(tmp_path)
    options = lab.options("two_powers_in_one_scan") | {"b1": 1, "model": "none"}
    plain = nc.run(**options).analysis.z.values[-1, 0, 15, 16]
    weak = nc.run(**options, b1_map=lab.image("transmit", np.full((40, 36, 1), 0.5)))
    # At half the nominal B1, the frames of 2 µT received the 1 µT that is wanted.
    assert 1 - weak.analysis.z.values[-1, 0, 15, 16] == pytest.approx(1.6 * (1 - plain), abs=0.01)


def test_noise_in_many_repeats_is_no_zigzag(tmp_path):
    x = np.tile(np.r_[-300, X], 8)
    frames = signal(x) * np.random.default_rng(0).normal(1, 0.012, len(x))
    assert "mtrasym" in nc.run(Lab(tmp_path).scan(x, frames), model="none", drift=False).maps
