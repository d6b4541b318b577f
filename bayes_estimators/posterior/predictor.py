"""Linear predictors for new rows under a set of draws, a chunk of rows at a time."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import sklearn
from scipy import sparse, special

from bayes_estimators.arrays import CACHE_CELLS, Array, chunks
from bayes_estimators.model.rows import Rows
from bayes_estimators.posterior.draws import Draws
from bayes_estimators.threads import single_threaded_blas

_TEMPORARIES = 32  # arrays of a chunk's size that a family may hold at once
_NEW_LEVEL_POINTS = 512  # at least this many stand for the distribution of an unseen level
# Once woken, BLAS's threads spin for about 0.1 s, on the cores that a search's next fit needs.
# On fewer multiplications than this they save less time than that fit would lose.
_WORTH_THREADS = 2**30


class Chunk(NamedTuple):
    """Some rows' predictors; all but `rows` broadcast to ``(rows, predictors, draws)``."""

    rows: slice
    location: Array
    scale: Array
    lower: Array | None
    upper: Array | None


@dataclass(frozen=True)
class Predictor:
    """Draws arranged for matrix products, with the draws on the last axis."""

    weights: Array  # (1 + features, predictors, draws), the intercept first
    levels: tuple[Array, ...]  # each (levels + 1, predictors, draws), an unseen level last
    scale: Array  # (draws,)
    noise_weights: Array | None  # (columns, draws)
    noise_centres: Array
    level_scales: tuple[Array, ...]  # each (draws,)
    # Gives each unseen level effects of its own. Without it they share the last of `levels`, which
    # is evenly spread, and so better for whatever describes one row at a time.
    level_seed: int | None = None

    @classmethod
    def of(
        cls,
        draws: Draws,
        noise_scale: float,
        noise_centres: Array,
        integrate: bool,
        shift: Array | None = None,
    ) -> Predictor:
        """Arrange the draws. `noise_scale` applies if they have none of their own.

        With `integrate`, a few draws are repeated so as to cover an unseen level's distribution.
        `shift` is added to each output's intercept.
        """
        n_draws, n_outputs, _ = draws["coef"].shape
        if integrate and n_draws < _NEW_LEVEL_POINTS:
            repeats = -(-_NEW_LEVEL_POINTS // n_draws)
            draws = {name: np.repeat(values, repeats, axis=0) for name, values in draws.items()}
            n_draws *= repeats
        intercept = draws.get("intercept", np.zeros((n_draws, n_outputs)))
        intercept = intercept if shift is None else intercept + shift
        levels: list[Array] = []
        rng = np.random.default_rng(0)
        while f"group_scale_{len(levels)}" in draws:
            strata = np.tile(special.ndtri((np.arange(n_draws) + 0.5) / n_draws), (n_outputs, 1))
            unseen = (rng.permuted(strata, axis=1) * draws[f"group_scale_{len(levels)}"]).T
            levels.append(_logits(np.dstack([draws[f"group_intercept_{len(levels)}"], unseen])))
        return cls(
            _logits(np.dstack([intercept, draws["coef"]])),
            tuple(levels),
            draws.get("noise_scale", np.full(n_draws, noise_scale)),
            draws["noise_coef"].T if "noise_coef" in draws else None,
            noise_centres,
            tuple(draws[f"group_scale_{index}"] for index in range(len(levels))),
        )

    @property
    def n_draws(self) -> int:
        """The length of the last axis."""
        return self.weights.shape[-1]

    def take(self, index: Array) -> Predictor:
        """Keep these draws."""
        return Predictor(
            self.weights.take(index, axis=-1),
            tuple(table.take(index, axis=-1) for table in self.levels),
            self.scale[index],
            None if self.noise_weights is None else self.noise_weights[:, index],
            self.noise_centres,
            tuple(scale[index] for scale in self.level_scales),
        )

    def resampled(self, rows: Rows, n_draws: int, rng: np.random.RandomState) -> Predictor:
        """Pick draws at random, with fresh effects for the unseen levels among `rows`."""
        picked = self.take(rng.randint(self.n_draws, size=n_draws))
        return (
            replace(picked, level_seed=int(rng.randint(2**31))) if rows.has_new_levels else picked
        )

    def chunk(self, rows: Rows, index: slice) -> Chunk:
        """Compute the predictors of some rows."""
        part, shape = rows[index], self.weights.shape[1:]
        weights = self.weights.reshape(len(self.weights), -1)
        if sparse.issparse(part.features) or weights.shape[1] < len(weights):
            location = part.features @ weights[1:]
            location += weights[0]
        else:  # a column of ones costs less than a pass over the result
            location = np.hstack([np.ones((len(part), 1)), part.features]) @ weights
        location = location.reshape(-1, *shape)
        for grouping, codes in enumerate(() if part.groups is None else part.groups.T):
            location += self._level_effects(grouping, codes)
        scale = self.scale
        if self.noise_weights is not None:
            log_ratio = (part.noise - self.noise_centres) @ self.noise_weights
            scale = scale * np.exp(log_ratio.clip(-150, 150))[:, None]
        bounds = (
            None if bound is None else bound[:, None, None] for bound in (part.lower, part.upper)
        )
        return Chunk(index, location, scale, *bounds)

    def _level_effects(self, grouping: int, codes: Array) -> Array:
        effects = self.levels[grouping][np.maximum(codes, -1)]
        if self.level_seed is not None:
            n_predictors = effects.shape[1]
            shape = (self.n_draws, n_predictors + (n_predictors > 1))
            for code in np.unique(codes[codes < 0]):
                normal = np.random.default_rng([self.level_seed, grouping, -code]).normal(
                    size=shape
                )
                effects[codes == code] = _logits(normal) * self.level_scales[grouping]
        return effects

    def map(
        self,
        rows: Rows,
        function: Callable[[Chunk], Array],
        width: int = 0,
        cells: int = CACHE_CELLS,
    ) -> Array:
        """Stack a function's results, one entry per row, over chunks that fit `working_memory`.

        `width` is the number of cells that it makes for each row, if more than the predictors.
        A chunk holds at most `cells`.
        """
        allowed = int(sklearn.get_config()["working_memory"] * 2**20) // (8 * _TEMPORARIES)
        # Once glibc has freed a block this large, it stops returning each chunk's temporaries to
        # the system and faulting them in again, which takes twice as long as the arithmetic.
        np.empty(min(CACHE_CELLS, allowed) * _TEMPORARIES // 2)  # it then keeps twice this
        result = np.empty(0)
        pieces = chunks(len(rows), max(width, self.weights[0].size), min(cells, allowed))
        is_brief = len(rows) * self.weights.size < _WORTH_THREADS
        with single_threaded_blas() if is_brief else nullcontext():
            for index in pieces:
                part = function(self.chunk(rows, index))
                if not index.start:
                    result = np.empty((len(rows), *part.shape[1:]), part.dtype)
                result[index] = part
        return result


def _logits(values: Array) -> Array:
    """Put the draws last, and measure several classes against the first."""
    if values.shape[1] > 1:
        values = values[:, 1:] - values[:, :1]
    return np.ascontiguousarray(values.T)
