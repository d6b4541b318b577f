"""Pass a fit's progress to scikit-learn's callbacks, and to the bar of `verbose`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.utils.metadata_routing import (
    _manual_routing,
    _raise_for_params,
    _routing_enabled,
    process_routing,
)

from bayes_estimators.sampler.progress import Listener, Progress

N_TASKS = 20


class CallbackTasks:
    """A fit as scikit-learn's tree of tasks: a subtask for each equal share of the planned draws.

    The last subtask lasts until the fit ends. A request to stop is ignored, since chains that
    were cut short are no posterior.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any, params: Any) -> None:
        _raise_for_params(params, estimator, "fit")
        if _routing_enabled():
            routed = process_routing(estimator, "fit", sample_weight=sample_weight, **params)
        else:
            routed = _manual_routing(
                {"callback": estimator._get_manual_callback_params(sample_weight)}
            )
        data = {"estimator": estimator, "X": X, "y": y}
        self._begin = data | {"metadata": routed.callback.on_fit_task_begin}
        self._end = data | {"metadata": routed.callback.on_fit_task_end}
        self._root = estimator._init_callback_context(max_subtasks=N_TASKS)
        self._root.call_on_fit_task_begin(**self._begin)
        self._task = self._root.subcontext("warm-up").call_on_fit_task_begin(**self._begin)

    def __call__(self, progress: Progress) -> None:
        """End each subtask whose share of the draws is done, and begin the next."""
        due = min(N_TASKS * progress.n_done // progress.n_planned, N_TASKS - 1)
        while self._task.task_id < due:
            self._task.call_on_fit_task_end(**self._end)
            self._task = self._root.subcontext(progress.stage).call_on_fit_task_begin(**self._begin)

    def finish(self) -> None:
        """End the fit, whose estimator is ready to predict."""
        for task in (self._task, self._root):
            task.call_on_fit_task_end(**self._end, reconstruction_attributes={})


@contextmanager
def progress_bar(shown: bool) -> Iterator[list[Listener]]:
    """Yield the listener that draws a bar, if one is asked for and there is a stream for it."""
    if not shown or sys.stderr is None:
        yield []
        return

    from tqdm.auto import tqdm

    # Left alone, tqdm keeps a thread running, and its lock fixes multiprocessing's start method.
    class Bar(tqdm):
        monitor_interval = 0

    Bar.set_lock(threading.RLock())
    with Bar(desc="warm-up", unit="draw") as bar:

        def show(progress: Progress) -> None:
            bar.total = progress.n_planned
            bar.set_description(progress.stage, refresh=False)
            bar.set_postfix(divergences=progress.n_divergences, refresh=False)
            bar.update(progress.n_done - bar.n)

        yield [show]
