"""How far each hop of a vacancy leads."""

import pytest

from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.tasks.barriers.vacancy_hops import directions_crossed, vacancy_hops


@pytest.mark.parametrize(
    "formula, element, expected",
    [
        ("Li3OCl", "Li", [3]),
        ("LiCoO2", "Li", [2]),
        ("LiFePO4", "Li", [1]),
        ("TiO2", "O", [0, 3]),
        ("Zn", "Zn", [2, 3]),
    ],
)
def test_the_directions_that_a_hop_crosses(formula, element, expected):
    reduction = reduce_cell(build(formula).structure)
    hops = vacancy_hops(reduction, {element: reduction.primitive.symbols.index(element)})
    assert [directions_crossed(reduction.primitive, hop) for hop in hops] == expected
