"""Linear predictors for new rows under a set of draws, a chunk of rows at a time."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import sklearn
from scipy import special

from bayes_estimators.arrays import CACHE_CELLS, NUMPY, Array, Matrix, chunks, log_sum_exp
from bayes_estimators.data.design import linear_predictor
from bayes_estimators.data.rows import Rows
from bayes_estimators.families.base import Chunk
from bayes_estimators.model.description import Description
from bayes_estimators.runtime.memory import keep_freed_memory
from bayes_estimators.runtime.threads import single_threaded_blas
from bayes_estimators.terms.base import Draws, Term
from bayes_estimators.terms.factor import Factor

_TEMPORARIES = 32  # arrays of a chunk's size that a family may hold at once
_NEW_LEVEL_POINTS = 512  # at least this many stand for the distribution of an unseen level
# Once woken, BLAS's threads spin for about 0.1 s, on the cores that a search's next fit needs.
# On fewer multiplications than this they save less time than that fit would lose.
_WORTH_THREADS = 2**30
_MAX_LOG_RATIO = 150  # of sigma to y's unit, which keeps its square finite


@dataclass(frozen=True)
class Predictor:
    """Draws arranged for matrix products, with the draws on the last axis."""

    description: Description
    weights: Array  # (variables of the location, predictors, draws)
    noise_weights: Array  # (variables of the log scale, 1, draws)
    populations: Draws  # by term, from `Factor.population`
    # By term, (outputs, effects, draws): evenly spread normal numbers that all its unseen levels
    # share, which suits whatever describes one row at a time.
    strata: dict[str, Array]
    shift: Array | None = None  # of each predictor
    level_seed: int | None = None  # gives each unseen level effects of its own instead

    @classmethod
    def of(
        cls,
        description: Description,
        draws: Draws,
        populations: Draws,
        integrate: bool,
        shift: Array | None,
    ) -> Predictor:
        """Arrange the draws. With `integrate`, a few are repeated to cover an unseen level."""
        family, terms = description.family, description.terms
        n_draws = len(draws[terms[0].key])
        if integrate and n_draws < _NEW_LEVEL_POINTS:
            repeats = -(-_NEW_LEVEL_POINTS // n_draws)
            draws, populations = (
                {key: np.repeat(values, repeats, axis=0) for key, values in part.items()}
                for part in (draws, populations)
            )
            n_draws *= repeats

        def stacked(on_log_scale: bool, n_outputs: int) -> Array:
            own = (term for term in terms if term.on_log_scale == on_log_scale)
            parts = [t.coefficients(NUMPY, draws[t.key], description.y_scale) for t in own]
            return np.dstack([np.empty((n_draws, n_outputs, 0)), *parts]).transpose(1, 2, 0)

        rng, normal = np.random.default_rng(0), special.ndtri((np.arange(n_draws) + 0.5) / n_draws)
        shapes = {
            term.key: (1 if term.on_log_scale else family.n_outputs, term.n_effects, 1)
            for term in terms
            if isinstance(term, Factor)
        }
        weights = family.predictors(stacked(False, family.n_outputs))
        return cls(
            description,
            np.ascontiguousarray(weights.swapaxes(0, 1)),
            np.ascontiguousarray(stacked(True, 1).swapaxes(0, 1)),
            populations,
            {key: rng.permuted(np.tile(normal, shape), axis=-1) for key, shape in shapes.items()},
            shift,
        )

    @property
    def n_draws(self) -> int:
        """The length of the last axis."""
        return self.weights.shape[-1]

    def resampled(self, rows: Rows, n_draws: int, rng: np.random.RandomState) -> Predictor:
        """Pick draws at random, with fresh effects for the unseen levels among `rows`."""
        index = rng.randint(self.n_draws, size=n_draws)
        return Predictor(
            self.description,
            self.weights.take(index, axis=-1),
            self.noise_weights.take(index, axis=-1),
            {key: values[index] for key, values in self.populations.items()},
            {key: values[..., index] for key, values in self.strata.items()},
            self.shift,
            int(rng.randint(2**31)) if self.description.is_new(rows).any() else None,
        )

    def jointly(self) -> Predictor:
        """Give each unseen level effects of its own, for results that are compared between rows."""
        return replace(self, level_seed=0)

    def at_population(self) -> Predictor:
        """Give unseen levels no effect."""
        return replace(self, strata={key: 0 * values for key, values in self.strata.items()})

    def chunk(self, rows: Rows, index: slice) -> Chunk:
        """Compute the predictors of some rows."""
        description, part = self.description, rows[index]
        pairs = list(zip(description.terms, part.values, strict=True))
        location = _product(self.weights, [pair for pair in pairs if not pair[0].on_log_scale])
        if self.shift is not None:
            location += self.shift[:, None]
        if part.offset is not None:
            location += part.offset[:, None, None]
        self._add_new_levels(location, pairs, on_log_scale=False)
        scale = np.full(self.n_draws, description.y_scale)
        if noise := [pair for pair in pairs if pair[0].on_log_scale]:
            is_shared = not description.varies_noise
            noise = [(term, values[:1]) for term, values in noise] if is_shared else noise
            log_ratio = _product(self.noise_weights, noise)
            self._add_new_levels(log_ratio, pairs, on_log_scale=True)
            log_ratio = log_ratio.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
            scale = description.y_scale * np.exp(log_ratio[0, 0] if is_shared else log_ratio)
        lower, upper = (None if b is None else b[:, None, None] for b in (part.lower, part.upper))
        return Chunk(index, location, scale, lower, upper)

    def _add_new_levels(
        self, predictors: Array, pairs: list[tuple[Term, Matrix]], on_log_scale: bool
    ) -> None:
        factors = [(term, values) for term, values in pairs if isinstance(term, Factor)]
        for position, (term, values) in enumerate(factors):
            if term.on_log_scale != on_log_scale:
                continue
            levels, population = term.new_levels(values), self.populations[term.key].T
            levels = np.minimum(levels, 1) if self.level_seed is None else levels
            for level in set(levels.tolist()) - {0}:
                normal, rows = self.strata[term.key], levels == level
                if self.level_seed is not None:
                    rng = np.random.default_rng([self.level_seed, position, level])
                    normal = rng.normal(size=normal.T.shape).T
                effects = population[0] + np.einsum("keos,oks->eos", population[1:], normal)
                if not on_log_scale:
                    effects = self.description.family.predictors(effects.swapaxes(0, 1)).swapaxes(
                        0, 1
                    )
                predictors[rows] += np.tensordot(term.multipliers(values[rows]), effects, 1)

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
        keep_freed_memory(min(CACHE_CELLS, allowed) * _TEMPORARIES)
        result = np.empty(0)
        pieces = chunks(len(rows), max(width, self.weights[0].size), min(cells, allowed))
        n_dense = sum(term.size for term in self.description.terms if not term.is_grouping)
        is_brief = len(rows) * n_dense * self.weights[0].size < _WORTH_THREADS
        with single_threaded_blas() if is_brief else nullcontext():
            for index in pieces:
                part = function(self.chunk(rows, index))
                if not index.start:
                    result = np.empty((len(rows), *part.shape[1:]), part.dtype)
                result[index] = part
        return result

    def map_log_likelihood(
        self, rows: Rows, y: Array, function: Callable[[Array, slice], Array]
    ) -> Array:
        """Stack ``function(log_likelihood, positions)``; its first argument is (rows, draws)."""
        each = self.description.family.log_likelihood
        return self.map(rows, lambda chunk: function(each(chunk, y[chunk.rows]), chunk.rows))

    def log_density(self, rows: Rows, y: Array) -> Array:
        """Return the log predictive density of each row's encoded outcome."""
        total = self.map_log_likelihood(rows, y, lambda values, _: log_sum_exp(values))
        return total - np.log(self.n_draws)

    def simulate(self, rows: Rows, rng: np.random.RandomState) -> Array:
        """Simulate each row's encoded outcome once under each draw."""

        def simulate(chunk: Chunk) -> Array:
            uniforms = rng.uniform(1e-16, 1, (len(chunk.location), 1, self.n_draws))
            return self.description.family.simulate(chunk, uniforms)

        return self.map(rows, simulate)


def _product(weights: Array, pairs: Sequence[tuple[Term, Matrix]]) -> Array:
    """Multiply the terms' designs by their weights: ``(rows, predictors, draws)``."""
    flat = weights.reshape(len(weights), -1)
    designs: list[Matrix] = []
    every = (term.design(values) for term, values in pairs)
    for is_dense, run in itertools.groupby(every, lambda part: isinstance(part, np.ndarray)):
        parts = list(run)
        # Copying the variables side by side costs less than a pass over a wider result.
        joins = is_dense and sum(part.shape[1] for part in parts) <= flat.shape[1]
        designs += [np.hstack(parts)] if joins else parts
    sized = [(design.shape[1], design) for design in designs]
    result = linear_predictor(flat.T, sized, lambda part, design: (design @ part.T).T)
    return result.T.reshape(-1, *weights.shape[1:])
