"""Group labels, matched by value: 1 is 1.0, and a date is the same in any unit or type."""

import datetime
import hashlib
import numbers
from typing import Any

import numpy as np

from bayes_estimators.arrays import Indices, Labels

_TEXT, _NUMBERS, _DATES, _DURATIONS = "text", "numbers", "dates", "durations"


def sorted_levels(labels: Labels) -> Labels:
    """Return the distinct labels, in order."""
    distinct = _factorise(labels)[1]
    if labels.dtype.kind in "biufmM":
        return distinct
    by_value = {_value(label): label for label in distinct.tolist()}
    ordered = sorted(by_value, key=lambda value: (_kind(value), value))
    is_numeric = all(isinstance(value, numbers.Real) for value in ordered)
    return np.array([by_value[value] for value in ordered], dtype=None if is_numeric else object)


def examples(labels: Labels) -> tuple[Labels, Indices]:
    """Return the distinct labels that aren't missing, in order, and the first row of each."""
    import pandas as pd

    rows = np.flatnonzero(~pd.isna(labels))
    levels = sorted_levels(labels[rows])
    return levels, rows[np.unique(level_codes(labels[rows], levels, ""), return_index=True)[1]]


def level_codes(labels: Labels, levels: Labels, column: str) -> Indices:
    """Return each label's position in `levels`, or for a new one a negative number of its own."""
    positions, distinct = _factorise(labels)
    known, values = ([_value(label) for label in part] for part in (levels, distinct))
    fitted, found = ({_kind(value) for value in part} for part in (known, values))
    if fitted and not found <= fitted:
        try:  # a file may have turned times into text, on either side
            known, values = (_as_times(part, fitted | found) for part in (known, values))
        except ValueError:
            example = next(value for value in values if _kind(value) not in fitted)
            raise ValueError(
                f"Column {column!r} held {' and '.join(sorted(fitted))} in fit, such as "
                f"{known[0]!r}, and now holds {_kind(example)}, such as {example!r}. No level "
                "could match, so convert the column to the type that it had."
            ) from None
    codes = {value: code for code, value in enumerate(known)}
    return np.array([codes[v] if v in codes else _new_code(v) for v in values], np.int64)[positions]


def _factorise(labels: Labels) -> tuple[Indices, Labels]:
    import pandas as pd

    if labels.dtype == object:
        return pd.factorize(labels)
    distinct, positions = np.unique(labels, return_inverse=True)
    return positions, distinct


def _value(label: Any) -> Any:
    """Return a form of the label that is equal to every other form of it, and hashes alike."""
    if isinstance(label, datetime.date | np.datetime64 | datetime.timedelta | np.timedelta64):
        import pandas as pd

        is_date = isinstance(label, datetime.date | np.datetime64)
        return pd.Timestamp(label) if is_date else pd.Timedelta(label)
    return label.item() if isinstance(label, np.generic) else label


def _kind(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return _DATES if value.tzinfo is None else "dates with a time zone"
    kinds = {str: _TEXT, numbers.Number: _NUMBERS, datetime.timedelta: _DURATIONS}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), "objects")


def _as_times(values: list[Any], kinds: set[str]) -> list[Any]:
    import pandas as pd

    if kinds == {_TEXT, _DATES}:
        return list(pd.to_datetime(values, format="ISO8601"))
    if kinds == {_TEXT, _DURATIONS}:
        return list(pd.to_timedelta(values))
    raise ValueError(kinds)


def _new_code(value: Any) -> int:
    """Depend on the label alone, so that its effects don't depend on the other rows of a call."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return -1 - int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())
