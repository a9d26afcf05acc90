import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets and recorded outputs, which is not part of the repository."""
    if not os.environ.get("COIN_TEST_DATA"):
        pytest.skip("COIN_TEST_DATA is not set")
    return Path(os.environ["COIN_TEST_DATA"]).resolve()
