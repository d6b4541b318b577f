"""Raw results: one JSON object a line, appended as each fit ends."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.peers import N_CHAINS, N_DRAWS
from benchmarks.speed.workloads import WORKLOADS


def append(path: Path, workload: str, sampler: str, status: str, **fields: Any) -> None:
    """Record a fit whose status is "finished", "cut off", "skipped" or "failed"."""
    record = {"workload": workload, "sampler": sampler, "status": status, **fields}
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


@dataclass
class Series:
    """One sampler's fits of one workload. It ends at the first seed that doesn't finish."""

    workload: str
    sampler: str
    records: list[dict[str, Any]] = field(default_factory=list)

    @property
    def finished(self) -> list[dict[str, Any]]:
        return [record for record in self.records if record["status"] == "finished"]

    @property
    def timed(self) -> list[dict[str, Any]]:
        return [record for record in self.records if "seconds" in record]

    @property
    def cut_off(self) -> bool:
        return self.records[-1]["status"] == "cut off"

    @property
    def is_warm(self) -> bool:
        return WORKLOADS[self.workload].task == "warm_fit"

    @property
    def rates(self) -> list[float]:
        """Effective draws per second, or processes per second, for each seed.

        A fit that was cut off gets an upper bound: as many effective draws as draws, delivered
        at the moment it was stopped.
        """
        work = N_CHAINS * N_DRAWS if self.is_warm else 1
        return [record.get("ess", work) / record["seconds"] for record in self.timed]

    @property
    def rate(self) -> float:
        return float(np.median(self.rates))


def load(paths: Iterable[Path]) -> dict[str, dict[str, Series]]:
    """Series by workload and sampler. One in a later file replaces one in an earlier file."""
    merged: dict[tuple[str, str], Series] = {}
    for path in paths:
        in_file: dict[tuple[str, str], Series] = {}
        for record in map(json.loads, path.read_text().splitlines()):
            key = record["workload"], record["sampler"]
            in_file.setdefault(key, Series(*key)).records.append(record)
        merged |= in_file
    results = {
        name: {series.sampler: series for series in merged.values() if series.workload == name}
        for name in WORKLOADS
    }
    return {name: by_sampler for name, by_sampler in results.items() if by_sampler}
