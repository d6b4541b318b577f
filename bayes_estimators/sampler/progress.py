"""How far a fit has come, for whoever listens."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Progress(NamedTuple):
    """Draws are counted over all chains. The plan grows if the sampler has to try harder."""

    stage: str
    n_done: int
    n_planned: int
    n_divergences: int


type Listener = Callable[[Progress], None]


class Tracker:
    """Counts draws from any thread, and tells the listeners, one call at a time."""

    def __init__(self, listeners: Sequence[Listener] = (), n_stored: int = 0) -> None:
        self._listeners, self._n_stored, self._lock = listeners, n_stored, threading.Lock()
        self._now = Progress("warm-up", 0, n_stored, 0)

    def start(self, stage: str) -> None:
        """Begin "warm-up" or "sampling", which has all the stored draws still to come."""
        self._tell(stage=stage, n_planned=self._now.n_done + self._n_stored)

    def expect(self, n_draws: int) -> None:
        """Make room in the plan for a window."""
        later = self._n_stored if self._now.stage == "warm-up" else 0
        self._tell(n_planned=max(self._now.n_planned, self._now.n_done + n_draws + later))

    def advance(self, n_draws: int) -> None:
        """Count new draws."""
        with self._lock:
            self._tell(n_done=self._now.n_done + n_draws)

    def judged(self, n_divergences: int) -> None:
        """End a run, which is the last unless another starts."""
        self._tell(n_planned=self._now.n_done, n_divergences=n_divergences)

    def _tell(self, **changes: object) -> None:
        self._now = self._now._replace(**changes)  # type: ignore[arg-type]
        for listener in self._listeners:
            listener(self._now)
