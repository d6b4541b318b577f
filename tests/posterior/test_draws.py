"""The mapping `posterior_`."""

import pytest
from numpy.testing import assert_array_equal
from workflow_cases import fitted

from bayes_estimators import to_arviz


@pytest.mark.parametrize("name", ["binary", "grouped_classes", "censored"])
def test_it_holds_what_arviz_gets_and_is_read_only(name):
    model = fitted(name).model
    exported = to_arviz(model).posterior
    assert list(model.posterior_) == list(exported.data_vars)
    for key, draws in model.posterior_.items():
        assert_array_equal(draws.reshape(exported[key].shape), exported[key])
        with pytest.raises(ValueError, match="read-only"):
            draws[0] = 0


def test_editing_an_estimate_leaves_the_model():
    model = fitted("binary").model
    before = model.coef_.copy(), model.intercept_.copy()
    model.coef_[:], model.intercept_[:] = 0, 0
    assert_array_equal(model.coef_, before[0])
    assert_array_equal(model.intercept_, before[1])
