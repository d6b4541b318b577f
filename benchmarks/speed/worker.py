"""The entry point of the process in which one sampler runs one workload."""

import json
import signal
import sys
from pathlib import Path

from benchmarks import Unavailable
from benchmarks.speed.workloads import WORKLOADS

UNAVAILABLE = 77  # the exit status; the reason is the last line of standard error


def work(name: str, sampler: str, time_limit: float, path: str, seed: int) -> None:
    """Run warm fits with the seeds up to ``seed``, or a whole-process task with that seed."""
    workload = WORKLOADS[name]
    # Each branch imports only what it needs, since whole-process timings include imports.
    if workload.task == "warm_fit":
        from benchmarks.speed.warm_fits import measure

        measure(workload, sampler, seed, time_limit, Path(path))
    else:
        signal.setitimer(signal.ITIMER_REAL, time_limit)
        from benchmarks.speed.whole_process import perform

        perform(workload, sampler, seed)


if __name__ == "__main__":
    try:
        work(*json.loads(sys.argv[1]))
    except Unavailable as reason:
        print(reason, file=sys.stderr)
        sys.exit(UNAVAILABLE)
