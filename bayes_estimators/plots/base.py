"""What the displays share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.extras import import_extra


class Display(ABC):
    """Holds computed values, and draws them as often as asked."""

    ax_: Any
    figure_: Any

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored values.

        Parameters
        ----------
        ax : matplotlib axes, default=None
            Where to draw, as in `from_estimator`; None makes a new figure.

        Returns
        -------
        self : object
            With the axes in ``ax_`` and their figure in ``figure_``.
        """
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", type(self).__name__, "matplotlib")
            ax = pyplot.subplots(layout="constrained", **self._layout())[1]
        self.ax_ = ax
        self.figure_ = self._draw(ax)
        return self

    def _layout(self) -> dict[str, Any]:
        """Return the arguments of `subplots` for a new figure."""
        return {}

    @abstractmethod
    def _draw(self, ax: Any) -> Any:
        """Draw, and return the figure."""


def percent(coverage: float) -> str:
    """Format a coverage without rounding 0.995 to 100%."""
    return f"{100 * coverage:g}%"


def grid_of(ax: Any, shape: tuple[int, int], **options: Any) -> Any:
    """Return an array of axes: those given, or new ones in the place of a single one."""
    if np.ndim(ax) == 0 and shape != (1, 1):
        ax.set_axis_off()
        ax = ax.get_subplotspec().subgridspec(*shape, **options).subplots()
    if np.size(ax) != np.prod(shape):
        raise ValueError(f"ax must be one axes, or have shape {shape}; got {np.shape(ax)}.")
    return np.reshape(ax, shape)


def draw_intervals(
    ax: Any, names: list[str], mean: Array, inner: Array, outer: Array, null: float
) -> None:
    """Draw a row for each name, with a point on a thick and a thin interval."""
    positions = np.arange(len(names))
    ax.axvline(null, color="0.6", linewidth=1)
    ax.hlines(positions, *outer.T, color="C0", linewidth=1.2)
    ax.hlines(positions, *inner.T, color="C0", linewidth=4)
    ax.plot(mean, positions, "o", color="C0", markerfacecolor="white", markersize=5)
    ax.set_yticks(positions, names, parse_math=False)
    ax.set_ylim(len(positions) - 0.4, -0.6)
