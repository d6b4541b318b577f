"""The chart of speed-ups over the fastest peer."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.speed.contests import Contest
from benchmarks.speed.tables import speed_up_text

_FASTER, _SLOWER = "#2f6fad", "#c9622f"


def draw(contests: list[Contest], path: Path) -> None:
    shown = [contest for contest in contests if contest.speed_up]
    if not shown:
        return
    rows = range(len(shown))
    speed_ups = [contest.speed_up for contest in shown]

    figure = Figure(figsize=(8.5, 1.4 + 0.32 * len(shown)), layout="constrained")
    axes = figure.add_subplot(xscale="log")
    colours = [_FASTER if speed_up >= 1 else _SLOWER for speed_up in speed_ups]
    axes.barh(rows, [speed_up - 1 for speed_up in speed_ups], 0.6, left=1, color=colours)
    axes.axvline(1, color="grey", linewidth=1)
    for row, contest in enumerate(shown):
        axes.annotate(
            f"{speed_up_text(contest)}  {contest.rival.sampler}",
            (max(speed_ups[row], 1), row),
            xytext=(6, 0),
            textcoords="offset points",
            verticalalignment="center",
            fontsize=9,
        )

    low, high = min(*speed_ups, 1) / 1.3, max(*speed_ups, 1)
    right = high * (high / low) ** 0.55  # room for the longest bar's label
    ticks = [tick for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000) if low <= tick <= right]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(rows, [contest.workload.name for contest in shown])
    axes.minorticks_off()
    axes.set(xlim=(low, right), ylim=(len(shown) - 0.4, -0.6))
    axes.set_title("Speed-up over the fastest peer", loc="left")
    axes.set_xlabel("effective draws per second; for whole processes, wall time")
    axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
