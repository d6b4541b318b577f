"""How long and how carefully to sample."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The estimators' sampler parameters."""

    n_chains: int
    n_draws: int
    n_warmup: int | None
    target_accept: float
    max_tree_depth: int
    n_jobs: int | None
    verbose: int
