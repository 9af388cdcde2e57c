"""Results that earlier versions saved, from simulated data, must keep opening. Never rewrite those folders."""

import json
from pathlib import Path

import pytest

import voxlight as vx
from voxlight.io.output_formats import json_bytes
from voxlight.report import canvas
from voxlight.results.saving import FORMAT_VERSION, Result

SAVED = Path(__file__).parent / "saved"


def test_every_format_has_examples():
    assert {path.name for path in SAVED.iterdir()} == {f"format-{n}" for n in range(1, FORMAT_VERSION + 1)}


def test_every_kind_of_result_has_an_example():
    public = {name: getattr(vx, name) for name in vx.__all__ if name[0].isupper()}
    kinds = {name for name, kind in public.items() if issubclass(kind, Result)}
    saved = {json.loads(path.read_text())["kind"] for path in SAVED.glob(f"format-{FORMAT_VERSION}/*/summary.json")}
    assert saved == kinds


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_earlier_result_opens_whole(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(canvas.FigureCanvasAgg, "print_png", lambda *_, **__: None)  # the page is made, not drawn
    result, recorded = vx.load_result(folder), json.loads((folder / "summary.json").read_text())
    now = json.loads(json_bytes(result.summary() | {"settings": result.settings}))
    assert now == {name: recorded[name] for name in now}
    assert vx.load_result(result.save(tmp_path)) == result
