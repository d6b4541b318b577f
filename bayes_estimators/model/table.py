"""The distinct training rows, arranged and measured once for every model that is built on them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Indices, Matrix, chunks
from bayes_estimators.data.rows import Rows, distinct_rows
from bayes_estimators.data.scaling import RobustUnits, robust_units
from bayes_estimators.families.base import Response
from bayes_estimators.model.description import Description
from bayes_estimators.terms.base import Term


@dataclass(frozen=True)
class Table:
    """Values in the user's units, with the rows on the last axis."""

    variables: tuple[Matrix, ...]  # each term's, uncentred
    units: tuple[RobustUnits, ...]
    response: Response[Array]
    weight: Array
    y_centre: float
    y_spread: float
    offset: Array | None = None  # unless the response has taken it in

    @classmethod
    def of(cls, description: Description, rows: Rows, y: Array, weight: Array) -> Table:
        """Merge identical rows, and find the units."""
        kept, weight = distinct_rows(rows, y, weight)
        terms, centred = description.terms, description.constant() is not None
        variables = [_variables(*pair, kept) for pair in zip(terms, rows.values, strict=True)]
        units = [t.measure(v, weight, centred) for t, v in zip(terms, variables, strict=True)]
        response = Response(y, rows.lower, rows.upper).take(kept)
        family, offset = description.family, None
        if rows.offset is not None:
            response, offset = family.less_offset(response, rows.offset[kept])
        centre, spread = family.units(response, weight, centred)
        if offset is not None and centred:
            centre -= float(robust_units(offset[None], weight, True).centres[0])
        return cls(tuple(variables), tuple(units), response, weight, centre, spread, offset)


def _variables(term: Term, values: Matrix, kept: Indices) -> Matrix:
    """The values choose the storage, so an array and its sparse form give the same draws."""
    design = term.design(values)
    n, p = len(kept), term.size
    n_filled = (
        np.count_nonzero(design) if isinstance(design, np.ndarray) else design.count_nonzero()
    )
    is_sparse = term.has_weights and n * p > 2**19 and 16 * n_filled < design.shape[0] * p
    if is_sparse or term.is_grouping:
        return sparse.csr_array(design, dtype=np.float64)[kept].T.tocsr()
    dense = np.empty((p, n))
    for chunk in chunks(n, p, 2**15):
        block = design[kept[chunk]]
        dense[:, chunk] = (block if isinstance(block, np.ndarray) else block.toarray()).T
    return dense
