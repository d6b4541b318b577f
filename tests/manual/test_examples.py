"""The examples run, and show what their page says."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"

CLAIMS = {
    "blobs": lambda run: run["model"].score(run["X_test"], run["y_test"]) == 1,
    "three_clouds": lambda run: run["model"].score(run["X_test"], run["y_test"]) > 0.8,
    "cars": lambda run: (
        abs(run["model"].coef_[0] - 3) < 3 * run["model"].coef_samples_.std()
        and run["least_squares"].coef_[0] < 2
    ),
    "mroz_hours": lambda run: run["truncated"].coef_[5] < -300,
    "wells": lambda run: list(run["ranking"].index) == ["+ log arsenic", "+ arsenic", "distance"],
    "sleepstudy": lambda run: (
        (
            run["model"].coef_[0].round(),
            run["model"].posterior_["group_slope_scale_Subject"].mean().round(),
        )
        == (10, 7)
    ),
    "poststratification": lambda run: run["errors"]["model"] < run["errors"]["poll"] / 2,
    "credit_scoring": lambda run: run["search"].best_score_ > -0.5,
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(script, monkeypatch, tmp_path):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())
    monkeypatch.chdir(tmp_path)
    run = runpy.run_path(str(script))
    plt.close(run["figure"])
    assert CLAIMS[script.stem](run)
    assert not list(tmp_path.iterdir())
    figure = f"../figures/{script.stem}.png"
    assert (EXAMPLES / figure).exists()
    assert f"({figure})" in (EXAMPLES / "README.md").read_text(encoding="utf-8")


def test_running_the_package(capsys):
    runpy.run_module("bayes_estimators", run_name="__main__")
    printed = capsys.readouterr().out
    assert float(re.search(r"accuracy +([\d.]+)", printed)[1]) > 0.9
    least_squares, truncated = map(float, re.findall(r"slope ([\d.]+)", printed))
    assert abs(truncated - 3) < 0.5 < abs(least_squares - 3)
