"""The forward model, and the commands for units."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import voxlight as vx
from voxlight.cli import main
from voxlight.simulate.unit_files import data_files

SMALL = {"size_mm": (6, 6, 2), "neurons_per_mm3": 200}


@pytest.mark.parametrize("clustering", [0, 0.5, 1])
def test_clustering_is_the_correlation_of_close_neighbours(clustering):
    sheet = vx.simulate_sheet({"a": vx.Code(20, clustering=clustering)}, size_mm=(10, 10, 1), neurons_per_mm3=100)
    nearest = KDTree(sheet.places_mm).query(sheet.places_mm, 2)[1][:, 1]
    assert np.corrcoef(sheet.responses.ravel(), sheet.responses[nearest].ravel())[0, 1] == pytest.approx(
        clustering, abs=0.09
    )


def test_sparseness_strength_and_mirror_shape_the_responses():
    def responses(**code):
        return vx.simulate_sheet({"a": vx.Code(5, clustering=0, **code)}, **SMALL).responses

    assert (responses(sparseness=0.8) < 0.5).mean() == pytest.approx(0.8, abs=0.01)
    assert responses(strength=0.3).min() == pytest.approx(0.7)
    np.testing.assert_allclose(responses(mirror=1), responses(mirror=1)[:, ::-1])
    alike = np.corrcoef(responses(width=1).T)
    assert alike[2, 1] > 0.7 > alike[2, 0] > alike[4, 0]


def test_the_electrode_and_the_voxels_measure_the_same_neurons():
    sheet = vx.simulate_sheet({"a": vx.Code(4, clustering=0.8)}, **SMALL)
    spikes = vx.simulate_spikes(sheet, n_units=6, n_trials=300, adaptation=0, shared_noise=0.2)
    means = spikes.rates((0.05, 0.25)).table.groupby(["unit", "a"])["rate"].mean().unstack()
    np.testing.assert_allclose(means, 5 + 60 * sheet.responses[spikes.units["neuron"]], atol=2, rtol=0.06)
    assert np.abs(sheet.places_mm[spikes.units["neuron"], 2] - spikes.units["depth_mm"]).max() < 0.3
    voxels = vx.simulate_voxels(sheet, voxel_size_mm=2, blur_fwhm_mm=0, noise=1e-9)
    inside = (sheet.places_mm[:, 0] < 2) & (sheet.places_mm[:, 1] >= 4)
    means = pd.Series(voxels.data[:, 2]).groupby(voxels.samples["a"]).mean()
    np.testing.assert_allclose(means, sheet.responses[inside].mean(axis=0), atol=1e-6)


def test_an_electrode_finds_each_neuron_once_and_a_vast_blur_leaves_no_pattern():
    sheet = vx.simulate_sheet({"a": vx.Code(3)}, size_mm=(2, 2, 1), neurons_per_mm3=10)
    assert sorted(vx.simulate_spikes(sheet, n_units=40).units["neuron"]) == list(range(40))
    assert np.ptp(vx.simulate_voxels(sheet, blur_fwhm_mm=1e9, noise=1e-9).data, axis=1).max() < 1e-6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: vx.Code(5, clustering=80), "from 0 to 1"),
        (lambda: vx.Code(["a", "a"]), "different names"),
        (lambda: vx.Code(range(10**10)), "2 to 500 different"),
        (lambda: vx.simulate_sheet(dict.fromkeys("abc", vx.Code(300)), size_mm=(0.1, 0.1, 0.2)), "10,000 conditions"),
        (lambda: vx.simulate_sheet({"a": vx.Code()}, size_mm=(1e300, 1e300, 3)), "must be within"),
        (lambda: vx.simulate_spikes(vx.simulate_sheet({"a": vx.Code()}, **SMALL), n_trials=10**9), "is the limit"),
        (lambda: vx.simulate_sheet({"run": vx.Code()}), "cannot be called"),
        (lambda: vx.simulate_sheet({"a": vx.Code()}, size_mm=(500, 500, 3)), "must be within"),
        (
            lambda: vx.simulate_voxels(vx.simulate_sheet({"a": vx.Code()}, **SMALL), voxel_size_mm=0.001),
            "over the limit",
        ),
        (lambda: vx.forward_model({"a": vx.Code()}), "simulate_sheet"),
    ],
)
def test_simulations_that_cannot_be_made(make, message):
    with pytest.raises(vx.InputError, match=message):
        make()


def run(folder, *arguments):
    main([*map(str, arguments), "--out", str(folder)])
    return vx.load_result(folder)


def test_fmri_sees_the_clustered_code_and_misses_the_other(tmp_path, capsys):
    codes = "view=Code(3, clustering=0.8)", "identity=Code(3, clustering=0)"
    result = run(tmp_path, "forward-model", *codes, "--n-units", 20, "--n-scans", 4, "--n-permutations", 39)
    assert (result.table["power"] > 0.5).tolist() == [True, True, True, False]
    assert "units gave “identity”, but voxels did not" in capsys.readouterr().out


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Files of two areas, with names that a figure or a page must not interpret."""
    folder = tmp_path_factory.mktemp("units")
    codes = {"view": vx.Code(["$\\bad{$", "<b>", "顔"], clustering=0.8), "identity": vx.Code(3, clustering=0)}
    sheets = {name: vx.simulate_sheet(codes, seed=seed, **SMALL) for seed, name in enumerate(["_$x^$", "AM"])}

    for name, content in data_files(
        vx.simulate_spikes(sheets, n_units=12), vx.simulate_voxels(sheets, n_runs=4)
    ).items():
        (folder / name).write_bytes(content)
    return folder


def spike_flags(data):
    return ["--spikes", data / "spikes.tsv", "--trials", data / "trials.tsv", "--units", data / "units.tsv"]


def load(data):
    return vx.load_spikes(data / "spikes.tsv", data / "trials.tsv", units=data / "units.tsv")


def test_decode_takes_spikes_from_the_command_line(data, tmp_path):
    flags = ["--window-s", 0.05, 0.25, "--baseline-s", -0.2, 0, "--n-trials", 3, "--n-draws", 2, "--rois", "area"]
    result = run(
        tmp_path,
        "decode",
        *spike_flags(data),
        *flags,
        "--target",
        "view",
        "--across",
        "identity",
        "--n-permutations",
        9,
    )
    population = vx.Pseudopopulation(load(data).rates((0.05, 0.25), baseline_s=(-0.2, 0)), n_trials=3, n_draws=2)
    assert result == vx.decode(population, "view", across="identity", rois="area", n_permutations=9)


def test_every_command_writes_a_result_that_opens(data, tmp_path):
    files, quick = spike_flags(data), ["--model", "gnb", "--n-permutations", 19]
    rates, pool = [*files, "--window-s", 0.05, 0.25], ["--n-draws", 2, *quick]
    view, voxels = (
        ["--target", "view", "--rois", "area"],
        ["--betas", data / "betas.nii.gz", "--samples", data / "samples.tsv"],
    )
    voxels += ["--mask", data / "mask.nii.gz", "--rois", data / "AM.nii.gz"]
    commands = {
        "units": ["invariant", "view", "identity=3,1,2", *rates, *pool, "--rois", "area"],
        "voxels": ["invariant", "view", "identity", *voxels, *quick],
        "agreement": ["agreement", "--first", tmp_path / "units", "--second", tmp_path / "voxels"],
        "time": ["over-time", *files, "--window-s", -0.2, 0.3, "--bin-s", 0.1, "--generalize", *view, *pool],
        "sizes": ["over-units", *rates, "--sizes", 2, 12, *view, *pool],
        "tuning": ["tuning", *rates, *view, "--within", "identity", "--folds", 2, "--n-permutations", 39],
        "sparse": ["sparseness", *rates, *view],
        "near": ["clustering", *rates, *view, "--n-permutations", 39],
        "compare": ["compare-areas", tmp_path / "tuning", "--measure", "information_bits"],
        "psth": [
            "psth",
            *files,
            "--window-s",
            -0.1,
            0.3,
            "--target",
            "view",
            "--keep-units",
            "area=AM",
            "--show",
            "AM-u2",
        ],
        "late": ["adaptation", *files, "--target", "view", "--early-s", 0.05, 0.1, "--late-s", 0.2, 0.25],
    }
    results = {name: run(tmp_path / name, *arguments) for name, arguments in commands.items()}
    for name in commands:
        page = (tmp_path / name / "report.html").read_text()
        assert "data:image/png" in page
        assert page.count("<b>") == 1 + ("Before you trust" in page)
    assert results["units"].order["identity"] == ["3", "1", "2"]
    assert results["agreement"].table["region"].unique().tolist() == ["AM"]
    assert results["time"].table.query("time_s < 0")["p_fwe"].min() > 0.05 == results["time"].table["p_fwe"].min()
    assert results["sparse"] == vx.sparseness(load(data).rates((0.05, 0.25)), "view", rois="area")
    assert results["psth"].settings["n_units"] == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tuning", "--spikes", "a.nwb"], "needs --window-s"),
        (["tuning", "--spikes", "a.nwb", "--window-s", 0, 1, "--detrend", 1], "--detrend does not apply"),
        (["over-time", "--array", "a.npy", "--n-trials", 3], "only with --spikes"),
        (["forward-model", "view"], "NAME=Code"),
        (["compare-areas", "result", "--rois", "area"], "do not apply"),
    ],
)
def test_flags_that_do_not_go_together(arguments, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(tmp_path, *arguments)
    assert message in capsys.readouterr().err
