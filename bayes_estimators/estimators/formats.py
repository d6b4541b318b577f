"""The saved form of an estimator, and the migrations from earlier ones.

A migration works on plain dictionaries alone, so later changes to the classes can't alter it.
"""

from typing import Any

import numpy as np

from bayes_estimators.priors.copying import copyable
from bayes_estimators.saving import KIND, from_plain, to_plain

FORMAT_VERSION = 4

type State = dict[str, Any]


def prior_parameters(state: State) -> State:
    """Return those that may hold TensorFlow Probability objects, in a form that can be copied."""
    return {name: copyable(state[name]) for name in ("prior", "feature_priors") if name in state}


def saved_state(state: State) -> State:
    """Return an estimator's attributes in a form that names no class of this package."""
    state = state | prior_parameters(state) | {"_format_version": FORMAT_VERSION}
    return state | {"_fitted": to_plain(state["_fitted"])} if "_fitted" in state else state


def restored_state(state: State, likelihood: str) -> State:
    """Undo `saved_state` of this or an earlier release, for an estimator with this likelihood."""
    state = dict(state)
    version = state.pop("_format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {version}, and this release of bayes_estimators "
            f"reads formats up to {FORMAT_VERSION}. Upgrade the package to load it."
        )
    if version < 4:
        state |= _PARAMETERS_OF_FORMAT_4
    if "_fitted" in state:
        for old in range(version, FORMAT_VERSION):
            state["_fitted"] = _MIGRATIONS[old](state, likelihood)
        state["_fitted"] = from_plain(state["_fitted"])
    return state


def _from_format_1(state: State, likelihood: str) -> State:
    """Its horseshoe ignored sigma, and its class weights were in the likelihood."""
    fitted = state["_fitted"]
    training = {
        "summary": np.array([fitted["units"]["total_weight"]]),
        "logit_shift": None,
        "has_weighted_classes": state.get("class_weight") is not None,
    }
    return fitted | {
        "units": fitted["units"] | {"noise_unit": None},
        "diagnostics": fitted["diagnostics"] | {"missed_mass": 0.0},
        "training": training,
    }


def _from_format_2(state: State, likelihood: str) -> State:
    """It had no description: the model followed from the draws' keys and the parameters."""
    fitted = state["_fitted"]
    columns, units, posterior = fitted["columns"], fitted["units"], fitted["posterior"]
    training, n_outputs = fitted["training"], posterior["draws"]["coef"].shape[1]
    if "classes_" in state:
        kind = "categorical" if n_outputs > 1 else "bernoulli"
        family = {KIND: kind, "classes": state["classes_"]}
    else:
        family = {KIND: likelihood.lower()}

    def reshaped(draws: State | None) -> State | None:
        outputs = {"intercept": n_outputs, "noise_scale": 1, "noise_coef": 1}
        return draws and {
            key: values.reshape(len(values), outputs[key], -1) if key in outputs else values
            for key, values in draws.items()
            if values.size
        }

    sides, shift = ("lower", "upper", "lower_column", "upper_column"), training["logit_shift"]
    return {
        KIND: "posterior",
        "description": {
            KIND: "description",
            "names": columns["names"],
            "family": family,
            "terms": _terms_of_format_2(state),
            "bounds": {KIND: "bounds"} | {side: columns[side] for side in sides},
            "y_centre": units["y_centre"],
            "y_scale": units["y_scale"],
        },
        "draws": reshaped(posterior["draws"]),
        "statistics": posterior["statistics"],
        "mode": reshaped(posterior["mode"]),
        "diagnostics": {KIND: "diagnostics"} | fitted["diagnostics"],
        "training": {
            KIND: "training",
            "summary": training["summary"],
            "logit_shift": shift[1:] - shift[0] if shift is not None and n_outputs > 1 else shift,
            "class_weight": state["class_weight"] if training["has_weighted_classes"] else None,
        },
    }


def _terms_of_format_2(state: State) -> tuple[State, ...]:
    fitted, terms = state["_fitted"], []
    columns, units, draws = fitted["columns"], fitted["units"], fitted["posterior"]["draws"]

    def add(kind: str, scale: Any, **others: Any) -> None:
        terms.append({KIND: kind, "scale": np.atleast_1d(scale), **others})

    reserved = {*columns["groups"], columns["lower_column"], columns["upper_column"]}
    if features := [column for column in range(len(columns["names"])) if column not in reserved]:
        prior, centre = _prior_of_format_2(state), units["feature_centres"]
        add("linear", units["weight_scales"], columns=features, prior=prior, centre=centre)
    if "intercept" in draws:
        add("intercept", units["intercept_scale"])
    for index, levels in enumerate(columns["levels"]):
        column = [columns["groups"][index]]
        add("grouping", units["group_prior_scale"], columns=column, index=index, levels=levels)
    if "noise_scale" in draws:
        add("noise_scale", units["noise_prior_scale"])
    if "noise_coef" in draws:
        scale, centre = 1 / units["noise_scales"], units["noise_centres"]
        add("noise_slopes", scale, columns=columns["noise"], centre=centre)
    return tuple(terms)


def _prior_of_format_2(state: State) -> State:
    """Trust the draws' keys over the parameters, which may have been set since the fit."""
    units, draws = state["_fitted"]["units"], state["_fitted"]["posterior"]["draws"]
    given, df = state["prior"], state["prior_df"]
    if "global_scale" in draws:
        ratio = units["y_scale"] / (units["noise_unit"] or units["y_scale"])
        prior = {
            KIND: "horseshoe",
            "df": df,
            "global_scale": ratio * 0.2 / units["total_weight"] ** 0.5,
            "follows_noise": units["noise_unit"] is not None,
        }
    elif hasattr(given, "log_prob") and "prior_scale" not in draws:
        prior = {KIND: "distribution", "source": given}
    elif given == "student_t":
        prior = {KIND: given, "df": df}
    else:
        prior = {KIND: "laplace" if given == "laplace" else "normal"}
    learned = {KIND: "learned", "base": prior, "hyperprior_scale": 2.5, "name": "prior_scale"}
    return learned if "prior_scale" in draws else prior


def _from_format_3(state: State, likelihood: str) -> State:
    """It had no offset, and no weight with a prior of its own."""
    old = state["_fitted"]["description"]
    terms = tuple(term | {"named": ()} if term[KIND] == "linear" else term for term in old["terms"])
    description = old | {"terms": terms, "offset": {KIND: "offset", "column": None}}
    return state["_fitted"] | {"description": description}


_PARAMETERS_OF_FORMAT_4 = {
    **dict.fromkeys(["feature_priors", "offset_column", "group_slopes", "smooth_columns"]),
    "categorical_features": "from_dtype",
    "smooth_prior_scale": "auto",
}
# Each goes from an estimator's state to its fit in the next format.
_MIGRATIONS = {1: _from_format_1, 2: _from_format_2, 3: _from_format_3}
