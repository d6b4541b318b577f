"""CmdStan's NUTS with its ``*_glm`` densities. It runs where `cmdstanpy` finds CmdStan."""

import shutil
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np

from benchmarks import Unavailable, output_directory
from benchmarks.speed.peers import N_CHAINS, N_DRAWS, Draws, Sample
from benchmarks.speed.peers.problem import (
    HORSESHOE_GLOBAL_SCALE,
    HORSESHOE_SLAB,
    HYPERPRIOR_SCALE,
    Problem,
    SparseRows,
)


def _check_covered(problem: Problem) -> None:
    is_sparse = isinstance(problem.X, SparseRows)
    extras = [
        is_sparse,
        problem.family == "multiclass",
        problem.n_levels,
        problem.noise_X is not None,
        problem.n_below or problem.n_above,
        problem.lower is not None or problem.upper is not None,
        problem.prior == "horseshoe",
    ]
    if (
        sum(map(bool, extras)) > 1
        or problem.prior not in ("normal", "horseshoe")
        or np.ndim(problem.lower) + np.ndim(problem.upper)
        or (is_sparse and problem.family != "binary")
    ):
        raise Unavailable("the Stan program doesn't cover this model")


def _design(X: np.ndarray | SparseRows) -> dict[str, Any]:
    if not isinstance(X, SparseRows):
        sparse_parts = ("values", "columns", "row_starts", "centre")
        return {"X": X.T, "n_entries": 0} | {name: [] for name in sparse_parts}
    return {
        "X": [],
        "n_entries": X.values.size,
        "values": X.values.T.ravel(),
        "columns": X.columns.T.ravel() + 1,
        "row_starts": np.arange(0, X.values.size + 1, len(X.values)) + 1,
        "centre": X.centre,
    }


def _data(problem: Problem, centred: bool) -> dict[str, Any]:
    is_normal, has_noise = problem.family == "normal", problem.noise_X is not None
    first_levels = np.cumsum([1, *problem.n_levels])[:-1]
    return _design(problem.X) | {
        "family": ["binary", "multiclass", "normal"].index(problem.family) + 1,
        "horseshoe": problem.prior == "horseshoe",
        "centred": centred,
        "has_lower": problem.lower is not None,
        "has_upper": problem.upper is not None,
        "N": len(problem.y),
        "P": problem.n_features,
        "K": int(np.prod(problem.class_shape)),
        "Q": problem.noise_X.shape[0] if has_noise else 0,
        "G": len(problem.groups),
        "n_below": problem.n_below,
        "n_above": problem.n_above,
        "noise_X": problem.noise_X.T if has_noise else [],
        "n_levels": list(problem.n_levels),
        "level": [group + first for group, first in zip(problem.groups, first_levels, strict=True)],
        "label": [] if is_normal else problem.y + (problem.family == "multiclass"),
        "y": problem.y if is_normal else [],
        "lower_bound": problem.lower or 0.0,
        "upper_bound": problem.upper or 0.0,
        "coef_scale": problem.prior_scale,
        "intercept_scale": problem.intercept_scale,
        "noise_prior_scale": problem.noise_prior_scale,
        "hyperprior_scale": HYPERPRIOR_SCALE,
        "global_prior_scale": HORSESHOE_GLOBAL_SCALE / len(problem.y) ** 0.5,
        "slab_prior": list(HORSESHOE_SLAB),
    }


def _parameters(problem: Problem, fit: cmdstanpy.CmdStanMCMC) -> dict[str, np.ndarray]:
    stan = {
        name: values.reshape(N_CHAINS, N_DRAWS, *values.shape[1:])
        for name, values in fit.stan_variables().items()
    }
    shape = (N_CHAINS, N_DRAWS, *problem.class_shape)
    parameters = {
        "coef": stan["z"].swapaxes(2, 3).reshape(*shape, -1),
        "intercept": stan["intercept"].reshape(shape),
    }
    if problem.prior == "horseshoe":
        parameters["coef"] = parameters["coef"] * stan["shrinkage"]
    parameters |= {
        name: stan[name] for name in ("noise_scale", "noise_coef", "global_scale") if name in stan
    }
    intercepts = stan.get("group_scaled", stan.get("group_raw"))
    for index, end in enumerate(np.cumsum(problem.n_levels)):
        levels = slice(end - problem.n_levels[index], end)
        parameters[f"group_scale_{index}"] = stan["group_scale"][..., index]
        parameters[f"group_intercept_{index}"] = intercepts[..., levels]
    return parameters


def prepare(problem: Problem, dense: bool = False, centred: bool = False) -> Sample:
    try:
        cmdstanpy.cmdstan_path()
    except ValueError as error:
        raise Unavailable("CmdStan was not found; set CMDSTAN to its folder") from error
    _check_covered(problem)
    cmdstanpy.disable_logging()
    # The copy keeps the source's date, so the executable beside it is rebuilt only after an edit.
    source = shutil.copy2(Path(__file__).with_name("model.stan"), output_directory())
    program = cmdstanpy.CmdStanModel(
        stan_file=source,
        cpp_options={"STAN_NO_RANGE_CHECKS": True, "STAN_CPP_OPTIMS": True},
    )
    data_file = str(output_directory() / "stan_data.json")
    cmdstanpy.write_stan_json(data_file, _data(problem, centred))

    def sample(seed: int) -> Draws:
        fit = program.sample(
            data_file,
            chains=N_CHAINS,
            iter_sampling=N_DRAWS,
            metric="dense_e" if dense else "diag_e",
            seed=seed,
            show_progress=False,
        )
        return Draws(_parameters(problem, fit), int(fit.divergences.sum()))

    return sample
