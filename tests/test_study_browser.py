"""A study's pages in headless Chromium."""

import shutil

import numpy as np
import pytest
from meshes import gifti, gifti_mesh, hemisphere
from playwright.sync_api import sync_playwright
from studies import DATA, DECODE, write_bids, write_study

import voxlight as vx

CHROMIUM, LABEL = shutil.which("chromium"), "<b>&"
MAP = '[analyses.map]\ncall = "searchlight"\nmodel = "ridge"\nn_permutations = 19\n'
pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")]


@pytest.fixture
def page():
    """A page without a network, which must ask for none and log no error."""
    requests, errors = [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        page = browser.new_context(offline=True).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", errors.append)
        yield page
    assert errors == []
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []


def test_pages_work_offline_and_show_labels_as_text(tmp_path, page):
    write_bids(tmp_path / "bids", 2, classes=(LABEL, "house"))
    groups = '[groups.faces]\ncall = "group"\n[groups.map]\ncall = "group"\n'
    assert vx.run_study(write_study(tmp_path, f'name = "{LABEL}"', DATA, DECODE, MAP, groups)).failed == {}
    for name in ("report.html", "sub-01/report.html"):
        page.goto((tmp_path / "out" / name).as_uri())
        assert LABEL in page.inner_text("body")
        assert not any(text.startswith("&") for text in page.locator("b").all_inner_texts())
        assert page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))")
    page.goto((tmp_path / "out/sub-01/sub-01_desc-map/viewer.html").as_uri())
    page.wait_for_function("document.querySelector('canvas').width > 300")
    before = page.locator("canvas").first.screenshot()
    page.locator("canvas").first.click(position={"x": 40, "y": 60})
    assert page.locator("canvas").first.screenshot() != before


def test_a_surface_map_can_be_turned_offline(tmp_path, page):
    for side in "left", "right":
        gifti_mesh(*hemisphere(side), side).to_filename(tmp_path / f"{side[0]}h.surf.gii")
        gifti(np.random.default_rng(0).normal(size=(12, 300)), side).to_filename(tmp_path / f"{side[0]}h.func.gii")
    (tmp_path / "samples.csv").write_text("condition,run\n" + "".join(f"{'ab'[i % 2]},{i // 2}\n" for i in range(12)))
    data = '[data]\ncall = "load_patterns"\nimages = "*.func.gii"\nsamples = "samples.csv"\nmesh = "*.surf.gii"'
    assert vx.run_study(write_study(tmp_path, data, MAP)).failed == {}
    page.goto((tmp_path / "out/sub-01/sub-01_desc-map/viewer.html").as_uri())
    page.wait_for_selector("canvas")
    before = page.screenshot(clip=(clip := page.locator("canvas").first.bounding_box()))
    page.select_option("#select-view", "top")
    assert page.screenshot(clip=clip) != before
