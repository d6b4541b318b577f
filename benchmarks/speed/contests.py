"""Our results on one workload set against the peers'."""

from dataclasses import dataclass

from benchmarks.speed import ours
from benchmarks.speed.posteriors import Agreement, compare
from benchmarks.speed.results import Series
from benchmarks.speed.workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Contest:
    workload: Workload
    ours: Series | None  # None until a fit has been timed
    peers: list[Series]  # those that were timed

    @property
    def rival(self) -> Series | None:
        """The fastest peer. One that was cut off competes with the upper bound on its rate."""
        return max(self.peers, key=lambda peer: peer.rate, default=None)

    @property
    def speed_up(self) -> float | None:
        """The ratio of median rates: a lower bound if the rival was cut off."""
        if self.ours is None or self.rival is None or self.ours.cut_off:
            return None
        return self.ours.rate / self.rival.rate if self.rival.rate else float("inf")

    def agreement(self, peer: Series) -> Agreement | None:
        if self.ours and self.ours.is_warm and self.ours.finished and peer.finished:
            return compare(self.ours.finished, peer.finished)
        return None


def contests(results: dict[str, dict[str, Series]]) -> list[Contest]:
    def contest(name: str) -> Contest:
        timed = {sampler: series for sampler, series in results[name].items() if series.timed}
        return Contest(WORKLOADS[name], timed.pop(ours.NAME, None), list(timed.values()))

    return [contest(name) for name in results]
