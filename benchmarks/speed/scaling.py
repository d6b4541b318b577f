"""How time and memory grow with rows and features: ``python -m benchmarks.speed.scaling``."""

import argparse
import gc
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bayes_estimators import BayesianLogisticClassifier
from benchmarks import REPOSITORY
from benchmarks.report import markdown_table, write_section
from benchmarks.speed import datasets

SHAPES = [(10**4, 50), (10**5, 50), (10**6, 50), (10**4, 500)]


def _peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def measure(shape: tuple[int, int]) -> list[str]:
    X, y = datasets.binary(*shape)
    BayesianLogisticClassifier(n_jobs=-1, random_state=0).fit(X, y)  # compiles
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Linux then counts the peak afresh
    baseline, start = _peak_bytes(), time.perf_counter()
    model = BayesianLogisticClassifier(n_jobs=-1, random_state=1).fit(X, y)
    fitted, rise = time.perf_counter(), _peak_bytes() - baseline
    model.predict_proba(X[:10_000])
    return [
        "{:,} x {:,}".format(*shape),
        f"{fitted - start:.2f} s",
        f"{rise / 1e6:,.0f} MB ({rise / X.nbytes:.1f} times X)",
        f"{time.perf_counter() - fitted:.2f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        header = ["X", "warm `fit`", "its added memory", "`predict_proba` of 10,000 rows"]
        table = markdown_table(header, pool.map(measure, SHAPES))
    print(table)
    if arguments.write:
        write_section(REPOSITORY / "docs/performance.md", "scaling", table)


if __name__ == "__main__":
    main()
