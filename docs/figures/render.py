"""Redraw the examples' figures: ``python docs/figures/render.py [name ...]``."""

import runpy
import sys
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
from PIL import Image

HERE = Path(__file__).parent

if __name__ == "__main__":
    plt.switch_backend("agg")
    for script in sorted((HERE.parent / "examples").glob("*.py")):
        if script.stem in (sys.argv[1:] or [script.stem]):
            with mock.patch.object(plt, "show"):
                figure = runpy.run_path(str(script))["figure"]
            path = HERE / f"{script.stem}.png"
            figure.savefig(path, dpi=100)
            # A palette makes the file a third of the size.
            Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
                path, optimize=True
            )
