"""What the displays share."""

from abc import ABC, abstractmethod
from typing import Any, Self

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
