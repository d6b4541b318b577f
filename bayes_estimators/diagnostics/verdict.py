"""The verdict on a run of the sampler."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_estimators.arrays import Array
from bayes_estimators.saving import saved_as

MIN_ESS = 400
MAX_RHAT = 1.01


@saved_as(
    "diagnostics",
    *("n_chains", "parameter_names", "rhat", "ess_bulk", "ess_tail", "n_divergences"),
    *("n_gradients", "n_warmup", "thinning", "step_size", "integrator", "precision", "missed_mass"),
)
@dataclass(frozen=True)
class Diagnostics:
    """How well a fit's draws represent its posterior; an estimator's ``diagnostics_``.

    Attributes
    ----------
    n_chains : int
        The number of chains.
    parameter_names : list of str
        The parameters, in the order of the next three arrays.
    rhat, ess_bulk, ess_tail : ndarray of shape (n_parameters,)
        Rank-normalised split R-hat, and bulk and tail effective sample sizes.
    n_divergences : int
        Divergent transitions in the run that was kept.
    n_gradients : int
        Gradient evaluations over all chains, warm-up and abandoned runs included.
    n_warmup : int
        Warm-up draws per chain.
    thinning : int
        Transitions per stored draw; above 1 if `fit` lengthened the run.
    step_size : float
        The integrator's step, in posterior standard deviations.
    integrator : {"rotation", "leapfrog"}
        "rotation" is the split integrator; a model that an earlier release saved may have either.
    precision : {"float32", "float64"}
        The precision of the compiled loop.
    missed_mass : float
        The estimated share of the posterior in a second mode that the chains didn't reach, or 0.
    """

    n_chains: int
    parameter_names: list[str]
    rhat: Array
    ess_bulk: Array
    ess_tail: Array
    n_divergences: int
    n_gradients: int
    n_warmup: int
    thinning: int
    step_size: float
    integrator: str
    precision: str
    missed_mass: float = 0.0

    @property
    def rhat_max(self) -> float:
        """The largest R-hat; NaN if a chain never moved."""
        return float(self.rhat.max())

    @property
    def ess_bulk_min(self) -> float:
        """The smallest bulk effective sample size."""
        return float(self.ess_bulk.min())

    @property
    def ess_tail_min(self) -> float:
        """The smallest tail effective sample size."""
        return float(self.ess_tail.min())

    @property
    def rhat_limit(self) -> float:
        """1.01, raised a little beyond 100 parameters, among which some pass it by chance."""
        chances = 0.01 / np.array([100, max(100, len(self.rhat))])
        usual, here = special.chdtri(2 * self.n_chains - 1, chances)
        return float(1 + (MAX_RHAT - 1) * here / usual)

    @property
    def mixed(self) -> bool:
        """Whether R-hat and both effective sample sizes pass."""
        return not self._mixing_problems()

    @property
    def converged(self) -> bool:
        """Whether R-hat and both effective sample sizes pass, with no divergence or missed mode."""
        return not self.problems()

    def problems(self) -> list[str]:
        """Describe each check that failed, with its worst parameter and the remedy."""
        found = self._mixing_problems()
        if self.n_divergences:
            found.append(
                f"{self.n_divergences} transitions diverged, and "
                f"{self.parameter_names[self.ess_tail.argmin()]} has the worst explored tails: "
                "raise target_accept, or narrow the priors"
            )
        if self.missed_mass:
            found.append(
                f"a second mode holds roughly {self.missed_mass:.0%} of the posterior, and the "
                "chains didn't reach it: the prior and the data disagree about some weights, so "
                "widen the prior, or use prior='normal' with prior_scale='auto'"
            )
        return found

    def _mixing_problems(self) -> list[str]:
        found = []
        if not self.rhat_max <= self.rhat_limit:
            found.append(
                f"R-hat is {self.rhat_max:.3f} for {self.parameter_names[self.rhat.argmax()]} "
                f"(limit {self.rhat_limit:.3f}): raise n_draws and n_warmup, or narrow the priors"
            )
        ess = np.minimum(self.ess_bulk, self.ess_tail)
        if not ess.min() >= MIN_ESS:
            found.append(
                f"the effective sample size is {ess.min():.0f} for "
                f"{self.parameter_names[ess.argmin()]} (at least {MIN_ESS} needed): raise n_draws"
            )
        return found

    def __repr__(self) -> str:
        return (
            f"Diagnostics(converged={self.converged}, rhat_max={self.rhat_max:.3f}, "
            f"ess_bulk_min={self.ess_bulk_min:.0f}, ess_tail_min={self.ess_tail_min:.0f}, "
            f"n_divergences={self.n_divergences})"
        )
