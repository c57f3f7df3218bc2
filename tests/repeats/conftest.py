import numpy as np
import pytest

from tests.repeats import air


@pytest.fixture(autouse=True)
def same_air():
    """A test gets the same air whichever tests ran before it."""
    air.fresh.bit_generator.state = np.random.default_rng(1).bit_generator.state
