"""Time `bayes_estimators` beside other samplers, and check that the posteriors agree."""

import argparse
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

from benchmarks import REPOSITORY, output_directory
from benchmarks.report import write_section
from benchmarks.speed import chart, ours, results, runner, tables
from benchmarks.speed.contests import contests
from benchmarks.speed.peers import PEERS
from benchmarks.speed.workloads import WORKLOADS, Workload


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="the small workloads, beside their fastest peer only")
    add("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    add(
        "--peers",
        nargs="*",
        choices=["all", *PEERS],
        metavar="NAME",
        help=f"all, or any of {', '.join(PEERS)}; by default each workload's closest contenders",
    )
    add("--seeds", type=int, metavar="N", help="fits per sampler; by default 1 to 15")
    add("--time-limit", type=float, metavar="SECONDS", help="cut off a fit after this long")
    add(
        "--report",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="run nothing and report these raw results; later files override earlier ones",
    )
    add("--write", action="store_true", help="update docs/performance.md and its chart")
    arguments = parser.parse_args()
    for name in ("seeds", "time_limit"):
        if (value := getattr(arguments, name)) is not None and value <= 0:
            parser.error(f"--{name.replace('_', '-')} must be positive, not {value}")
    return arguments


def _plan(arguments: argparse.Namespace) -> list[Workload]:
    def adjust(workload: Workload) -> Workload:
        peers = arguments.peers
        if peers is None:
            peers = workload.peers[:1] if arguments.quick else workload.peers
        return replace(
            workload,
            peers=tuple(PEERS if "all" in peers else peers),
            n_seeds=arguments.seeds or workload.n_seeds,
            time_limit=arguments.time_limit or workload.time_limit,
        )

    default = [name for name in WORKLOADS if WORKLOADS[name].quick or not arguments.quick]
    return [adjust(WORKLOADS[name]) for name in arguments.workloads or default]


def _run(workloads: list[Workload]) -> Path:
    path = output_directory() / time.strftime("sampling-%Y%m%d-%H%M%S.jsonl")
    print(f"Raw results go to {path}", file=sys.stderr)
    for workload in workloads:
        for sampler in (ours.NAME, *workload.peers):
            start = time.perf_counter()
            runner.run(workload, sampler, path)
            seconds = time.perf_counter() - start
            print(f"{workload.name}, {sampler}: {seconds:.0f} s", file=sys.stderr)
    return path


def main() -> None:
    arguments = _parse_arguments()
    # Leave by an exception, so that the runner stops its worker.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
    measured = results.load(arguments.report or [_run(_plan(arguments))])
    print(tables.render(measured))
    if arguments.write:
        write_section(REPOSITORY / "docs/performance.md", "sampling", tables.headlines(measured))
        chart.draw(contests(measured), REPOSITORY / "docs/figures/speed.png")


if __name__ == "__main__":
    main()
