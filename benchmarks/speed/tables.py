"""The sampling benchmark's Markdown tables."""

from collections.abc import Callable

import numpy as np

from benchmarks.report import markdown_table
from benchmarks.speed.contests import Contest, contests
from benchmarks.speed.results import Series

_HEADLINE_COLUMNS = [
    "workload",
    "ours",
    "fastest peer",
    "its figure",
    "speed-up",
    "converged",
    "posteriors agree",
]
_DETAIL_COLUMNS = [
    "workload",
    "sampler",
    "seeds",
    "seconds",
    "median",
    "worst seed",
    "largest R-hat",
    "divergences",
    "gap in means, in sds (allowed)",
    "our sd / its sd",
]
_LEGEND = """\
ESS/s is the smallest bulk or tail effective sample size over all parameters, divided by the wall \
time of a warm fit. Figures are medians over seeds. A fit that was cut off is credited with 4,000 \
effective draws at its time limit, so its rate is an upper bound (<) and the speed-up over it a \
lower bound (>). A gap is the largest difference from our posterior over all parameters, in Monte \
Carlo standard errors; the allowed gap is what exact samplers would pass 999 times in 1,000."""


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,g}"


def speed_up_text(contest: Contest) -> str:
    if contest.speed_up is None:
        return ""
    return f"{'> ' * contest.rival.cut_off}{number(contest.speed_up)}x"


def _figure(series: Series | None, statistic: Callable = np.median) -> str:
    if series is None:
        return ""
    rate = statistic(series.rates)
    if series.is_warm:
        return f"{'< ' * series.cut_off}{number(rate)} ESS/s"
    return f"{'> ' * series.cut_off}{number(1 / rate)} s"


def _all_hold(checks: list[bool]) -> str:
    return "" if not checks else "yes" if all(checks) else "**no**"


def _headline(contest: Contest) -> list[str]:
    fits = contest.ours.finished if contest.ours else []
    agreements = [found for peer in contest.peers if (found := contest.agreement(peer))]
    return [
        contest.workload.name,
        _figure(contest.ours),
        contest.rival.sampler if contest.rival else "",
        _figure(contest.rival),
        speed_up_text(contest),
        _all_hold([fit["converged"] for fit in fits if "converged" in fit]),
        _all_hold([agreement.holds for agreement in agreements]),
    ]


def _detail(contest: Contest, series: Series) -> list[object]:
    fits = series.finished if series.is_warm else []
    agreement = None if series is contest.ours else contest.agreement(series)
    seconds = np.median([record["seconds"] for record in series.timed])
    return [
        series.workload,
        series.sampler,
        len(series.timed),
        f"cut off at {number(series.records[-1]['seconds'])}"
        if series.cut_off
        else number(seconds),
        _figure(series),
        _figure(series, min),
        f"{max(fit['rhat'] for fit in fits):.3f}" if fits else "",
        sum(fit["n_divergences"] for fit in fits) if fits else "",
        "{:.1f}, {:.1f} ({:.1f})".format(*agreement[:3]) if agreement else "",
        "{:.2f} to {:.2f}".format(*agreement.sd_ratios) if agreement else "",
    ]


def headlines(results: dict[str, dict[str, Series]]) -> str:
    """A row for each workload."""
    return markdown_table(_HEADLINE_COLUMNS, map(_headline, contests(results)))


def render(results: dict[str, dict[str, Series]]) -> str:
    """A row for each workload, then one for each sampler, then whatever didn't run."""
    entries = contests(results)
    details = markdown_table(
        _DETAIL_COLUMNS,
        [
            _detail(contest, series)
            for contest in entries
            for series in filter(None, [contest.ours, *contest.peers])
        ],
    )
    notes = [
        f"- {series.workload}, {series.sampler}: {last['status']}, {last['reason']}"
        for by_sampler in results.values()
        for series in by_sampler.values()
        if "reason" in (last := series.records[-1])
    ]
    return "\n\n".join([headlines(results), _LEGEND, details, "\n".join(notes)]).strip()
