"""The rival samplers, one adapter each.

An adapter's ``prepare(problem, **options)`` compiles the model and returns a function from a
seed to `Draws`. Only that function is timed.
"""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import Unavailable
from benchmarks.speed.peers.problem import Problem

N_CHAINS = 4
N_DRAWS = 1000
N_WARMUP = 1000  # for the peers with no default of their own; it is Stan's


class Draws(NamedTuple):
    """Each parameter's draws, of shape (chains, draws, ...), and what the sampler reported."""

    parameters: dict[str, np.ndarray]
    n_divergences: int
    converged: bool | None = None


Sample = Callable[[int], Draws]

PEERS: dict[str, tuple[str, dict[str, Any]]] = {
    "numpyro-diag-f32": ("numpyro_nuts", {}),
    "numpyro-diag-f64": ("numpyro_nuts", {"float64": True}),
    "numpyro-dense-f32": ("numpyro_nuts", {"dense": True}),
    "numpyro-dense-f64": ("numpyro_nuts", {"dense": True, "float64": True}),
    "nutpie-diag": ("nutpie_nuts", {}),
    "nutpie-lowrank": ("nutpie_nuts", {"low_rank": True}),
    "stan-diag": ("stan_nuts", {}),
    "stan-dense": ("stan_nuts", {"dense": True}),
    "tfp": ("tfp_nuts", {}),
    # Groups with many rows each mix faster when their intercepts are sampled directly.
    "numpyro-centred-f32": ("numpyro_nuts", {"centred": True}),
    "numpyro-centred-dense-f32": ("numpyro_nuts", {"centred": True, "dense": True}),
    "nutpie-centred": ("nutpie_nuts", {"centred": True}),
    "stan-centred": ("stan_nuts", {"centred": True}),
}


def prepare(peer: str, problem: Problem) -> Sample:
    """Compile the named peer for a problem. Its draws are in the problem's standard units."""
    module, options = PEERS[peer]
    if options.get("centred") and not (problem.n_levels or problem.slopes or problem.smooths):
        raise Unavailable("the model has no groups or smooths to centre")
    try:
        adapter = importlib.import_module(f"{__name__}.{module}")
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is not installed") from error
    return adapter.prepare(problem, **options)
