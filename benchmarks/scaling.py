"""A million rows, memory, and slow seeds: ``python -m benchmarks.scaling``."""

import argparse
import gc
import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import REPOSITORY, Unavailable, datasets, ours
from benchmarks.report import markdown_table, write_section
from benchmarks.workloads import WORKLOADS

SMALL = ("blobs", "cars", "breast-cancer", "german-credit", "wells")


def _peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def _large_fit(make_data: Any, *shape: int) -> tuple[float, int, int]:
    """Return a warm fit's seconds and gradients, and the memory of X and of the fit's peak."""
    workload, (X, y) = WORKLOADS["blobs"], make_data(*shape)
    ours.make_estimator(workload, 0).fit(X, y)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Linux then counts the peak afresh
    baseline, start = _peak_bytes(), time.perf_counter()
    model = ours.make_estimator(workload, 1).fit(X, y)
    seconds, peak = time.perf_counter() - start, _peak_bytes() - baseline
    return seconds, model.diagnostics_.n_gradients, peak + len(pickle.dumps(X))


def _matrix_throughput() -> float:
    """Measure float32 operations per second on large square matrices, over all cores."""
    matrix = np.ones((3000, 3000), np.float32)
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * 3000**3 / min(seconds)


def large_data() -> list[list[str]]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        tenth = pool.submit(_large_fit, datasets.binary, 100_000, 50).result()[0]
        seconds, gradients, peak = pool.submit(_large_fit, datasets.binary, 10**6, 50).result()
        sparse_peak = pool.submit(_large_fit, datasets.one_hot, 50_000, 10, 200).result()[2]
    reached, most = gradients * 4 * 10**6 * 51 / seconds, _matrix_throughput()
    return [
        [
            "time, 1,000,000 x 50 over 100,000 x 50",
            f"{seconds / tenth:.1f}x ({seconds:.1f} s, {tenth:.2f} s)",
            "at most 12x",
        ],
        ["its peak memory, X included, over X's", f"{peak / (8 * 50 * 10**6):.2f}x", "at most 3x"],
        [
            "its share of float32 matrix throughput, over the whole fit",
            f"{reached / most:.0%} ({reached / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s)",
            "",
        ],
        [
            "peak memory, sparse 50,000 x 2,000, over a dense X's",
            f"{sparse_peak / (8 * 50_000 * 2000):.2f}x",
            "no dense copy",
        ],
    ]


def slow_seeds(name: str) -> list[str]:
    label = f"gradients on {name}, most over median of 50 seeds"
    try:
        X, y = WORKLOADS[name].make_data()
    except Unavailable as reason:
        return [label, f"skipped: {reason}", ""]
    fits = (ours.make_estimator(WORKLOADS[name], seed).fit(X, y) for seed in range(50))
    counts = [fit.diagnostics_.n_gradients for fit in fits]
    return [label, f"{max(counts) / np.median(counts):.2f}x", "at most 2x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    arguments = parser.parse_args()
    table = markdown_table(["", "measured", "target"], large_data() + list(map(slow_seeds, SMALL)))
    print(table)
    if arguments.write:
        write_section(REPOSITORY / "docs/performance.md", "scaling", table)


if __name__ == "__main__":
    main()
