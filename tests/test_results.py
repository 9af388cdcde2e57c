"""Results are saved exactly, and their reports say what the numbers show."""

import io
import json
import re
import subprocess
import sys
from dataclasses import dataclass, fields, replace
from html.parser import HTMLParser

import matplotlib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import voxlight as vx
from voxlight.data.notes import Note
from voxlight.data.space import Volume
from voxlight.report.wording import p_text
from voxlight.results.archive import pack, unpack

AWKWARD = ("NA", "None", "007", "=1+1", 'a\t"b"\nc', "$x_$", "<script>alert(1)</script>", "{{ 7*7 }}", "顔")
NOTES = (
    Note("method", "data", "First this was done."),
    Note("choice", "mask", "A mask was computed."),
    Note("warning", "design", "Time predicts the <label>."),
    Note("method", "model", "Then that was done."),
)


def common(classes, n):
    names = list(classes)
    settings = {"target": "condition", "classes": names, "n_permutations": n, "n_labelings": n}
    settings |= {"exact": False, "smallest_p": 1 / (n + 1) if n else np.nan, "radius_mm": 6.0}
    return {
        "classes": tuple(names),
        "confusion": pd.DataFrame(1 + 3 * np.eye(len(names), dtype=int), index=names, columns=names),
        "counts": pd.DataFrame(2, index=names, columns=["01", "2"]),
        "notes": NOTES,
        "settings": settings | {"n_samples": 24, "n_features": 100},
    }


def decoding(classes=("face", "house"), p_value=0.01, n=99):
    rows = np.arange(len(classes))
    return vx.DecodingResult(
        accuracy=2 / 3,
        chance=0.5,
        p_value=p_value,
        null=np.random.default_rng(0).binomial(24, 0.5, n) / 24,
        predictions=pd.DataFrame({"sample": rows, "fold": rows, "true": classes, "predicted": classes[::-1]}),
        decisions=pd.DataFrame({classes[-1]: rows / 2}),
        auc=0.7,
        features=np.arange(100),
        n_features=100,
        **common(classes, n),
    )


def searchlight(shape=(9, 8, 7), best_p=0.01, n=99, classes=("face", "house")):
    """Maps of noise, with two neighbouring centres tied at the top and one centre not computed."""
    rng = np.random.default_rng(0)
    affine = np.array([[-3.0, 0, 0, 12], [0, 3, 0, -9], [0, 0, 3, 6], [0, 0, 0, 1]])
    mask = np.ones(shape, bool)
    mask.flat[-1] = False
    computed = np.where(np.arange(mask.sum()) == 2, np.nan, 1.0)
    accuracy, margin, p = rng.uniform(0.3, 0.7, computed.size), rng.random(computed.size), computed.copy()
    accuracy[:2], margin[:2], p[:2] = 0.9, (0.1, 0.2), best_p
    return vx.SearchlightResult(
        accuracy=accuracy * computed,
        chance=0.5 * computed,
        p_value=p if n else p * np.nan,
        p_fwe=p if n else p * np.nan,
        margin=margin * computed,
        size=33 * computed,
        null_max=rng.uniform(0.6, 0.8, n),
        null_maps=rng.random((min(n, 100), computed.size - 1), dtype=np.float32),
        space=Volume(mask, affine, 4),
        **common(classes, n),
    )


def assert_identical(left, right):
    assert type(left) is type(right)
    if isinstance(left, pd.DataFrame):
        pd.testing.assert_frame_equal(left, right, check_exact=True, check_index_type=True)
    elif isinstance(left, np.ndarray):
        np.testing.assert_array_equal(left, right, strict=True)
    elif hasattr(left, "__dataclass_fields__"):
        for field in fields(left):
            assert_identical(getattr(left, field.name), getattr(right, field.name))
    else:
        assert repr(left) == repr(right)


class Report(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "result",
    [decoding(AWKWARD), decoding((1, 22), np.nan, 0), searchlight(classes=AWKWARD), searchlight(n=0)],
    ids=["text", "numbers", "maps", "untested maps"],
)
def test_a_loaded_result_is_the_saved_one(tmp_path, result):
    result = replace(result, classes=tuple(map(str, result.classes)))
    loaded = vx.load_result(result.save(tmp_path / "out"))
    assert_identical(loaded, result)
    assert loaded == result
    assert loaded != replace(result, chance=result.chance + 1e-15)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text(), parse_constant=pytest.fail)
    assert summary["format_version"] == 1
    assert summary["versions"]["numpy"] == np.__version__


@dataclass(frozen=True)
class Holder:
    value: object


columns = st.one_of(
    st.lists(st.text(), max_size=5).map(pd.Series),
    st.lists(st.text(), max_size=5).map(lambda values: pd.Series(values, dtype="category")),
    st.lists(st.none() | st.text(), max_size=5).map(lambda values: pd.Series(values, dtype="string")),
    st.lists(st.none() | st.integers(-9, 9), max_size=5).map(lambda values: pd.Series(values, dtype="Int64")),
    st.lists(st.floats(width=32), max_size=5).map(lambda values: pd.Series(values, dtype="float32")),
    st.lists(st.booleans(), max_size=5).map(pd.Series),
    st.lists(st.text() | st.integers() | st.floats(), max_size=5).map(lambda v: pd.Series(v, dtype=object)),
    st.lists(st.integers(0, 9), min_size=1, max_size=5).map(lambda values: pd.Series(pd.cut(values, 2))),
)


@given(columns, columns)
def test_any_table_of_labels_survives(values, labels):
    for table in (
        pd.DataFrame({"x": values, 3: values}),
        pd.DataFrame(0, pd.Index(labels), pd.Index(values)),
        pd.DataFrame({"long": values.repeat(201)}),
    ):
        assert_identical(unpack(io.BytesIO(pack(Holder(table))), lambda name: Holder).value, table)


def test_a_series_without_a_name_keeps_its_index():
    series = pd.Series([0.1, np.nan], ["a", "b"])
    pd.testing.assert_series_equal(unpack(io.BytesIO(pack(Holder(series))), lambda name: Holder).value, series)


def test_saved_files_are_read_by_other_programs(tmp_path):
    maps = searchlight()
    maps.save(tmp_path / "maps")
    for name in ("accuracy", "p_fwe"):
        image = nib.load(tmp_path / "maps" / f"{name}.nii.gz")
        np.testing.assert_allclose(image.get_fdata()[maps.space.mask], getattr(maps, name), rtol=1e-6)
        assert np.isnan(image.get_fdata()[~maps.space.mask]).all()
        np.testing.assert_array_equal(image.affine, maps.space.affine)
    np.testing.assert_array_equal(np.load(tmp_path / "maps" / "result.npz")["null_max"], maps.null_max)
    result = decoding()
    result.save(tmp_path / "decoding")
    summary = json.loads((tmp_path / "decoding" / "summary.json").read_text())
    assert (summary["accuracy"], summary["p_value"]) == (2 / 3, 0.01)
    assert pd.read_csv(tmp_path / "decoding" / "predictions.tsv", sep="\t").equals(result.predictions)


def test_another_kind_of_result_replaces_all_of_the_first(tmp_path):
    searchlight(n=0).save(tmp_path)
    decoding().save(tmp_path)
    assert not [*tmp_path.glob("*.nii.gz"), *tmp_path.glob("peaks.tsv")]
    assert vx.load_result(tmp_path) == decoding()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("summary.json", None, "no whole voxlight result"),
        ("result.npz", None, "no whole voxlight result"),
        ("summary.json", lambda content: content[:40], "not JSON"),
        ("summary.json", lambda content: b"[1, 2]", "not a voxlight summary"),
        ("summary.json", lambda content: content.replace(b'_version": 1', b'_version": 2'), "Upgrade"),
        ("result.npz", lambda content: content[:-99], "damaged"),
        ("result.npz", lambda content: pack(decoding(p_value=0.5)), "another result"),
    ],
)
def test_a_damaged_or_foreign_folder_is_explained(tmp_path, name, change, message):
    path = decoding().save(tmp_path) / name
    if change is None:
        path.unlink()
    else:
        path.write_bytes(change(path.read_bytes()))
    with pytest.raises(vx.InputError, match=message):
        vx.load_result(tmp_path)


def test_an_unknown_map_is_explained():
    with pytest.raises(vx.InputError, match="Did you mean 'p_fwe'"):
        searchlight().to_image("pfwe")


def test_results_import_no_plotting_library():
    code = "import sys, voxlight as vx; vx.load_result; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "jinja2", "nilearn", "sklearn"} & set(modules.split())


@pytest.mark.parametrize(
    ("p", "n", "verdict", "words"),
    [
        (0.01, 99, "significant", "p = 0.01"),
        (0.05, 99, "not significant", "o evidence"),
        (0.05, 19, "inconclusive", "could not reach significance"),
        (np.nan, 0, "not tested", "no permutations"),
    ],
)
def test_the_answer_claims_what_the_test_showed(p, n, verdict, words):
    for result in (decoding(p_value=p, n=n), searchlight(best_p=p, n=n)):
        assert result.answer.verdict == verdict
        assert words in repr(result)
        assert "1 warning" in repr(result)


@given(st.integers(1, 10**6), st.integers(-2, 2))
def test_a_printed_p_stays_on_its_side_of_the_threshold(n, offset):
    p = min(max(n // 20 + offset, 1), n) / n
    assert np.sign(float(p_text(p)) - 0.05) == np.sign(p - 0.05)
    assert float(p_text(p)) == pytest.approx(p, rel=0.006)


def test_the_margin_picks_the_peak_among_ties():
    (peak,) = searchlight().peaks.to_dict("records")
    assert (peak["x_mm"], peak["y_mm"], peak["z_mm"], peak["cluster_size"]) == (12, -9, 9, 2)
    assert "2 of 502" in searchlight().answer.sentence


@pytest.mark.parametrize(("shape", "p"), [((9, 8, 7), 0.01), ((9, 8, 7), 0.5), ((9, 8, 1), 0.01), ((1, 1, 5), 0.5)])
def test_a_map_report_is_whole_in_order_and_offline(tmp_path, shape, p):
    report = Report(searchlight(shape, p).save(tmp_path))
    order = ["peaked at 90.0%", "Time predicts the <label>.", "Accuracy against its null", "optimistic"]
    order += [
        "Maps",
        "Peaks",
        "Classes and runs",
        "A mask was computed.",
        "First this was done. Then that was",
    ]
    assert re.search(".*".join(map(re.escape, order)), report.text, re.DOTALL)
    assert ("Numbers are the first rows" in report.text) == (p < 0.05)
    assert ("do not report them" in report.text) == (p > 0.05)
    assert len(report.links) >= 3
    assert all(link.startswith("data:image/png") for link in report.links)


def test_names_stay_text_in_the_report(tmp_path):
    report = Report(decoding(AWKWARD).save(tmp_path))
    assert "script" not in report.tags
    assert all(name in report.text for name in AWKWARD if name.isprintable())
    assert r'a\t"b"\nc' in report.text


def test_matplotlib_settings_neither_apply_nor_change(tmp_path):
    plain = (decoding().save(tmp_path / "plain") / "report.html").read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        assert (decoding().save(tmp_path / "styled") / "report.html").read_bytes() == plain
        assert matplotlib.rcParams["text.usetex"]
