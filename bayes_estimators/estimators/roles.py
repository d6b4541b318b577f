"""The part that each column of X plays, from an estimator's parameters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.data.bounds import Bounds
from bayes_estimators.data.tables import Source, categorical_columns, find_columns


class Roles(NamedTuple):
    """Positions in X. The features are the numbers and the categories."""

    numbers: list[int]
    categories: list[int]
    groups: dict[int, list[int]]  # each with its slopes
    smooths: list[int]
    noise: list[int]
    offset: int | None

    @property
    def features(self) -> list[int]:
        """The columns that have weights."""
        return sorted(self.numbers + self.categories)


def may_hold_labels(estimator: Any) -> bool:
    """Tell whether an array may hold more than finite numbers."""
    roles = ("group_columns", "group_slopes", "lower_column", "upper_column")
    given = [getattr(estimator, role, None) for role in roles]
    given.append(None if _goes_by_dtype(estimator) else estimator.categorical_features)
    return any(each is not None for each in given)


def _goes_by_dtype(estimator: Any) -> bool:
    value = estimator.categorical_features
    return isinstance(value, str) and value == "from_dtype"


def find_roles(estimator: Any, source: Source, bounds: Bounds) -> Roles:
    """Find the columns that the parameters name, and refuse those that contradict each other."""
    names = source.names

    def find(parameter: str) -> list[int]:
        return find_columns(parameter, getattr(estimator, parameter, None), names)

    slopes, grouped = _slopes(estimator.group_slopes, names), find("group_columns")
    grouped += [column for column in slopes if column not in grouped]
    offset, noise = find("offset_column"), find("noise_columns")
    if len(offset) > 1:
        raise ValueError("offset_column names several columns. Add them up, and name the sum.")
    reserved = grouped + bounds.columns + offset
    if repeated := [names[c] for c in reserved + noise if (reserved + noise).count(c) > 1]:
        raise ValueError(
            f"Column {repeated[0]!r} is named twice among the groups, lower_column, upper_column, "
            "offset_column and noise_columns. Give each role a column of its own."
        )
    features = sorted(set(range(len(names))) - set(reserved))
    if _goes_by_dtype(estimator):
        categories = [column for column in categorical_columns(source.X) if column not in reserved]
    else:
        categories = sorted(set(_named_categories(estimator.categorical_features, names)))
    smooths = sorted(set(find("smooth_columns")))
    require_features("categorical_features", categories, features, names)
    require_features("smooth_columns", smooths, features, names)
    require_features("group_slopes", [c for each in slopes.values() for c in each], features, names)
    if both := [names[column] for column in smooths if column in categories]:
        raise ValueError(
            f"smooth_columns names {both[0]!r}, which is categorical. Leave it out, or convert it "
            "to numbers."
        )
    numbers = sorted(set(features) - set(categories))
    groups = {column: slopes.get(column, []) for column in grouped}
    return Roles(numbers, categories, groups, smooths, noise, offset[0] if offset else None)


def require_features(
    parameter: str, columns: list[int], features: list[int], names: list[str]
) -> None:
    """Refuse a column that has no weight."""
    if others := sorted(set(columns) - set(features)):
        raise ValueError(
            f"{parameter} names {names[others[0]]!r}, a group or bound column or the offset, which "
            "has no weight. Leave it out, or give X a copy of it."
        )


def _named_categories(value: Any, names: list[str]) -> list[int]:
    if np.shape(value) == (len(names),) and np.asarray(value).dtype == bool:
        return np.flatnonzero(value).tolist()
    return find_columns("categorical_features", value, names)


def _slopes(value: Any, names: list[str]) -> dict[int, list[int]]:
    if not (value is None or isinstance(value, Mapping)):
        raise ValueError(
            "group_slopes must map each group column to the columns whose slopes vary, as in "
            f"{{'Subject': ['Days']}}; got {value!r}."
        )
    groups = find_columns("group_slopes", list(value or {}), names)
    found = (find_columns("group_slopes", each, names) for each in (value or {}).values())
    return {group: list(dict.fromkeys(each)) for group, each in zip(groups, found, strict=True)}
