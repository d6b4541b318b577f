"""Each chain's density and path."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.inspection.parameters import scalars_of
from bayes_estimators.inspection.wrappers import posterior_of
from bayes_estimators.plots.base import Display, grid_of

_DEFAULT_ROWS = 6


@dataclass(eq=False)
class TraceDisplay(Display):
    """For each parameter, every chain's density beside its path. Use `from_estimator`.

    Attributes
    ----------
    names : list of str
        The parameters, named as in `summary`.
    draws : ndarray of shape (n_parameters, n_chains, n_draws)
        In the user's units.
    diverging : ndarray of shape (n_chains, n_draws)
        The draws that diverged, which are marked under the paths.
    ax_, figure_ : array of matplotlib axes of shape (n_parameters, 2), and their figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, TraceDisplay
    >>> model = BayesianLogisticClassifier(random_state=0).fit(*load_iris(return_X_y=True))
    >>> TraceDisplay.from_estimator(model, parameters=["intercept[0]"]).ax_.shape
    (1, 2)
    """

    names: list[str]
    draws: Array
    diverging: Array

    @classmethod
    def from_estimator(cls, estimator: Any, *, parameters: Any = None, ax: Any = None) -> Self:
        """Plot a fitted model's chains.

        Parameters
        ----------
        estimator : estimator, Pipeline or search
            Fitted.
        parameters : str or list of str, default=None
            Names from `summary`, such as ``"coef[age]"``; ``"coef"`` is every weight. None is all
            the parameters or, if there are more than six, the six with the largest R-hat.
        ax : matplotlib axes or array-like of them of shape (n_parameters, 2), default=None
            Where to draw. A single axes gives up its place to the grid; None makes a new figure.

        Returns
        -------
        TraceDisplay
        """
        posterior = posterior_of(estimator)
        names, matrix, *_ = scalars_of(posterior, group_levels=True)
        if parameters is None:
            kept = sorted(np.argsort(posterior.diagnostics.rhat)[-_DEFAULT_ROWS:])
        else:
            wanted = [parameters] if isinstance(parameters, str) else list(parameters)
            kept = [index for name in wanted or [""] for index in _find(name, names)]
        n_chains = posterior.diagnostics.n_chains
        draws = matrix[:, kept].T.reshape(len(kept), n_chains, -1)
        diverging = posterior.statistics["diverging"].reshape(n_chains, -1)
        return cls([names[index] for index in kept], draws, diverging).plot(ax)

    def _layout(self) -> dict[str, Any]:
        size = (8, 0.4 + 1.15 * len(self.names))
        grid = {"nrows": len(self.names), "ncols": 2, "width_ratios": (1, 2), "squeeze": False}
        return {"figsize": size, **grid}

    def _draw(self, ax: Any) -> Any:
        self.ax_ = grid_of(ax, (len(self.names), 2), width_ratios=(1, 2))
        divergences = np.nonzero(self.diverging)[1]
        for (left, right), name, chains in zip(self.ax_, self.names, self.draws, strict=True):
            left.plot(*_densities(chains), linewidth=1)
            left.set_title(name, loc="left", fontsize="medium", parse_math=False)
            left.set(yticks=[], ylim=(0, None))
            right.plot(chains.T, linewidth=0.4, alpha=0.7)
            right.plot(divergences, 0 * divergences, "k|", transform=right.get_xaxis_transform())
            right.margins(x=0)
            right.tick_params(labelbottom=right is self.ax_[-1, 1])
        self.ax_[-1, 1].set_xlabel("draw")
        return self.ax_[0, 0].figure


def _find(wanted: str, names: list[str]) -> list[int]:
    found = [index for index, name in enumerate(names) if wanted in (name, name.partition("[")[0])]
    if not found:
        raise ValueError(
            f"parameters names {wanted!r}, which the model lacks. Use names from the index of "
            f"summary(model), such as {names[0]!r}."
        )
    return found


def _densities(chains: Array) -> tuple[Array, Array]:
    """Smooth each chain's histogram with Scott's bandwidth: ``(points,)``, ``(points, chains)``."""
    from scipy.ndimage import gaussian_filter1d

    edges = np.histogram_bin_edges(chains, 200)
    heights = np.column_stack([np.histogram(chain, edges, density=True)[0] for chain in chains])
    width = chains.std() * chains.shape[1] ** -0.2 / (edges[1] - edges[0])
    return (edges[1:] + edges[:-1]) / 2, gaussian_filter1d(heights, max(width, 0.5), axis=0)
