"""Results that earlier versions saved, from simulated data, must keep opening. Never rewrite those folders."""

import json
from pathlib import Path

import pytest

import voxlight as vx
from voxlight.io.output_formats import json_bytes
from voxlight.results.saving import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


def test_every_format_has_examples():
    assert {path.name for path in SAVED.iterdir()} == {f"format-{n}" for n in range(1, FORMAT_VERSION + 1)}


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_earlier_result_opens_whole(folder, tmp_path):
    result, recorded = vx.load_result(folder), json.loads((folder / "summary.json").read_text())
    now = json.loads(json_bytes(result.summary() | {"settings": result.settings}))
    assert now == {name: recorded[name] for name in now}
    assert vx.load_result(result.save(tmp_path)) == result
