from pathlib import Path

import numpy as np
import pytest

from atomatic_wf.structures.core.value import Structure
from atomatic_wf.structures.io.read import read_structure


@pytest.fixture
def sample():
    """The text of one of the small files written for these tests."""
    return lambda name: (Path(__file__).parent / "files" / name).read_text()


@pytest.fixture
def read():
    """Read text under a name that says nothing of its format."""
    return lambda text, **choices: read_structure(text.encode(), "sample", **choices)


@pytest.fixture
def decorated():
    """A skewed crystal that has every optional field."""
    cell = np.array([[3.6, 0, 0], [0.4, 3.7, 0], [0.3, 0.2, 3.8]])
    return Structure(
        numbers=[28, 29, 28, 79],
        positions=np.array([[0, 0, 0], [0.5, 0.5, 0.01], [0.5, 1 / 51, 0.5], [0, 0.5, 1.5]]) @ cell,
        cell=cell,
        magmoms=[0.6, 0, -0.6, 0],
        tags=[1, 1, 2, 0],
        masses=[58.69, 63.55, 58.69, 196.97],
        charges=[0.1, 0, -0.1, 0],
        fixed=[[True] * 3, [False, False, True], [False] * 3, [False] * 3],
    )
