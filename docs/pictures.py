"""Take the manual's pictures from the demos' reports: python docs/pictures.py FOLDER [DEMO...]

A demo whose report is not yet in FOLDER/DEMO is run first.
"""

import io
import re
import sys
from base64 import b64decode
from pathlib import Path

from PIL import Image

from voxlight.cli import main

# Each demo's picture is the first figure in its report whose caption starts so.
CAPTIONS = {
    "planted": "Centres with FWE",
    "symptoms": "A dot for each subject",
    "whole-brain": "A line for each subject",
    "bilinear": "Bands are",
    "face-patches": "Lines: the middle",
    "spatial-scale": "With radial and nasotemporal biases. τ",
}
WIDTH = 1000


def take(demo, folder):
    report = folder / demo / "report.html"
    if not report.exists():
        main(["demo", demo, "--out", str(report.parent)])
    found = re.search(f'<img alt="{CAPTIONS[demo]}[^"]*" src="data:image/png;base64,([^"]*)', report.read_text("utf-8"))
    image = Image.open(io.BytesIO(b64decode(found[1]))).convert("RGB")
    image.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    image.quantize(kmeans=1).save(Path(__file__).with_name("images") / f"{demo}.png", optimize=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or CAPTIONS:
        take(name, Path(sys.argv[1]))
