"""What is said of a gap, on model bands like those of a layer of MoS₂."""

from types import SimpleNamespace

import numpy as np
from pytest import approx

from atomatic_wf.physics.band_path import BandPath
from atomatic_wf.results.recalls.bands import split_edges
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.tasks.bands.edges import edges_of

CELL = build("Mg").structure
PATH = BandPath(CELL, CELL.numbers)
K = PATH.special_points["K"]


def edges(has_spin_orbit):
    """The edges lie at K, and both are split. The mesh holds K too, with energies that are only guessed."""
    on_path = np.round(list(PATH.special_points.values()), 10)
    energies = np.tile([[-1.0, 3.0], [-1.0, 3.0]], (len(on_path) + 1, 1, 1))
    energies[list(PATH.special_points).index("K")] = [[-0.15, 2.0], [0.0, 2.03]]
    energies[-1] = [[-0.2, 2.1], [-0.07, 2.1]]
    found = SimpleNamespace(
        points=np.vstack([on_path, K]), energies_eV=energies, n_electrons=2, has_spin_orbit=has_spin_orbit
    )
    return edges_of(found, PATH)


def test_spin_orbit_coupling_leaves_no_spin_to_keep():
    coupled, collinear = edges(has_spin_orbit=True), edges(has_spin_orbit=False)
    assert coupled["is_direct"] and coupled["direct_gap_eV"] == approx(2.0)
    assert not collinear["is_direct"] and collinear["direct_gap_eV"] == approx(2.03)


def test_a_special_point_has_the_energies_of_the_path():
    found = edges(has_spin_orbit=True)
    assert (found["valence_eV"]["K"], found["conduction_eV"]["K"]) == approx((0, 2.0))


def test_only_a_gap_that_was_wrongly_called_indirect_is_recalled():
    def stored(output):
        return SimpleNamespace(task="bands", output={**output, "has_spin_orbit": True})

    wrong = edges(has_spin_orbit=False)
    assert "may be direct" in split_edges(stored(wrong))
    assert not split_edges(stored(wrong | {"valence_maximum": "Γ"}))
    assert not split_edges(stored(edges(has_spin_orbit=True)))
