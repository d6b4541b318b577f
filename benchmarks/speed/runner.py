"""Start a fresh process for a sampler and a workload, and record how it ended."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import REPOSITORY
from benchmarks.speed import results
from benchmarks.speed.worker import UNAVAILABLE
from benchmarks.speed.workloads import Workload


def _run_worker(*arguments: str | float) -> tuple[int, str]:
    """The worker's exit status and its standard error."""
    command = [sys.executable, "-m", "benchmarks.speed.worker", json.dumps(arguments)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, cwd=REPOSITORY, stdout=subprocess.DEVNULL, stderr=log, process_group=0
        )
        try:
            status = process.wait()
        finally:
            # Stan's chains are processes of their own, and would outlive a cut-off worker.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        return status, log.read()


def run(workload: Workload, sampler: str, path: Path) -> None:
    """Append the sampler's results on the workload to the file at ``path``."""
    record = partial(results.append, path, workload.name, sampler)
    is_warm = workload.task == "warm_fit"
    for seed in [workload.n_seeds] if is_warm else range(1, workload.n_seeds + 1):
        start = time.perf_counter()
        status, log = _run_worker(workload.name, sampler, workload.time_limit, str(path), seed)
        if status == 0:
            if not is_warm:
                record("finished", seed=seed, seconds=time.perf_counter() - start)
            continue
        last_line = log.strip().rpartition("\n")[2]
        if status == -signal.SIGALRM:
            record("cut off", seconds=workload.time_limit)
        elif status == UNAVAILABLE:
            record("skipped", reason=last_line)
        else:
            print(log, file=sys.stderr)
            record("failed", reason=f"exit status {status}: {last_line}")
        return
