"""Fixtures for every test file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED_DATA = Path("..", "shared", "data")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def shared_table(pytestconfig):
    """Read a table that is kept beside the repository, or skip the test."""

    def read(name):
        path = pytestconfig.rootpath / SHARED_DATA / name
        if not path.exists():
            pytest.skip(f"{SHARED_DATA / name} is absent; reference data are not in the repository")
        return pd.read_csv(path)

    return read
