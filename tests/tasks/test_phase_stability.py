"""phases, hull, orderings and follow_mode."""

import numpy as np
import pytest
from ase.build import bulk
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import linprog

from atomatic_wf import InputError
from atomatic_wf.tasks.hull.geometry import decompositions, lower_facets


def run(project, *steps, calculator="emt"):
    flow = project.submit({"calculator": calculator, "steps": list(steps)}).wait()
    return flow.results[-1]


def by_formula(hull, key):
    return {entry["formula"]: entry[f"{key}_per_atom_eV"] for entry in hull.output["entries"]}


def test_the_copper_gold_hull(project):
    hull = run(
        project,
        {"task": "structure", "formula": "Cu"},
        {"task": "conventional", "structure": "structure"},
        {"task": "orderings", "structure": "conventional", "elements": ["Au"]},
        {"task": "hull", "candidates": "orderings"},
    )
    assert by_formula(hull, "formation_energy") == approx(
        {"Cu": 0, "Cu3Au": -0.0102, "CuAu": -0.0079, "CuAu3": 0.0072, "Au": 0}, abs=2e-4
    )
    assert by_formula(hull, "energy_above_hull") == approx(
        {"Cu": 0, "Cu3Au": 0, "CuAu": 0, "CuAu3": 0.0111, "Au": 0}, abs=2e-4
    )
    assert "5 phases tried" in " ".join(hull.notes) and "EMT" in hull.warnings[0]


def test_a_hull_is_per_atom_and_ends_at_each_elements_lowest(project):
    larger = project.run("supercell", "Cu3Au", settings={"supercell.repeat": [2, 1, 1]}).results[-1]
    hull = run(
        project,
        {"id": "copper", "task": "structure", "formula": "Cu", "prototype": ["bcc", "hcp", "fcc"]},
        {"id": "others", "task": "structure", "formula": ["Cu3Au", "Ni3Al"]},
        {"task": "hull", "candidates": ["copper", "others", larger.id]},
    )
    entries = hull.output["entries"]
    assert hull.output["elements"] == ["Al", "Au", "Cu", "Ni"]
    assert [e["space_group_number"] for e in entries if e["formula"] == "Cu"] == [194, 225, 229]
    one, two = (e["formation_energy_per_atom_eV"] for e in entries if e["formula"] == "Cu3Au")
    assert one == approx(two, abs=1e-6) and one == approx(-0.0102 + 0.75 * 0.00094, abs=1e-4)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(2, 4), st.integers(0, 25), st.integers(0, 10_000), st.booleans())
def test_the_hull_is_that_of_a_linear_programme(n_elements, n_compounds, seed, has_ties):
    generator = np.random.default_rng(seed)
    counts = generator.integers(0, 4, (n_compounds, n_elements))
    counts = np.vstack([np.eye(n_elements), counts[counts.any(axis=1)]])
    fractions = counts / counts.sum(axis=1, keepdims=True)
    energies = np.round(generator.normal(-0.05, 0.2, len(counts)), 1 if has_ties else 9)
    energies[fractions.max(axis=1) == 1] = np.abs(energies[fractions.max(axis=1) == 1])
    energies[:n_elements] = 0
    found = decompositions(fractions, lower_facets(fractions, energies))
    for composition, shares in zip(fractions, found, strict=True):
        lowest = linprog(energies, A_eq=fractions.T, b_eq=composition).fun
        assert sum(share * energies[index] for index, share in shares.items()) == approx(lowest, abs=1e-7)
        assert sum(share * fractions[index] for index, share in shares.items()) == approx(
            composition, abs=1e-7
        )


@pytest.mark.parametrize(("lattice", "count"), [("fcc", 27), ("bcc", 27), ("sc", 33)])
def test_orderings_are_as_many_as_published(project, lattice, count):
    """Hart and Forcade, Phys. Rev. B 77, 224115 (2008), with A and B told apart."""
    steps = [
        {"task": "structure", "formula": "Cu", "prototype": lattice},
        {"task": "orderings", "structure": "structure", "elements": ["Au"], "max_cells": 4},
    ]
    assert len(project.plan({"steps": steps}).steps) == 1 + count


def test_phases_are_ranked_by_enthalpy(project):
    lattices = {"structure.prototype": ["fcc", "bcc"]}
    relaxed = project.run("relax", "Cu", settings=lattices | {"relax.pressure_GPa": 40}).results[-2:]
    difference = np.diff([result.output["enthalpy_per_atom_eV"] for result in relaxed])[0]
    for pressure in ("relax.pressure_GPa", "phases.pressure_GPa"):
        found = project.run("phases", "Cu", calculator="emt", settings=lattices | {pressure: 40}).results[-1]
        assert [p["space_group_number"] for p in found.output["phases"]] == [225, 229]
        assert found.output["phases"][1]["enthalpy_above_lowest_per_atom_eV"] == approx(difference, abs=1e-5)


def test_a_transition_is_where_relaxations_at_that_pressure_tie(project):
    lattices = {"structure.prototype": ["hcp", "fcc"]}
    searched = lattices | {"phases.max_pressure_GPa": 100}
    found = project.run("phases", "Cu", calculator="emt", settings=searched).results[-1].output
    transition = found["transitions"][0]
    assert (transition["from"], transition["to"]) == ("Cu hcp", "Cu fcc")
    around = [round(transition["pressure_GPa"] + step, 2) for step in (-2, 2)]
    results = project.run("relax", "Cu", settings=lattices | {"relax.pressure_GPa": around}).results[2:]
    enthalpies = np.reshape([result.output["enthalpy_per_atom_eV"] for result in results], (2, 2))
    assert np.sign(enthalpies[0] - enthalpies[1]).tolist() == [-1, 1]


def test_a_phase_that_turns_into_another_is_reported_as_that(project):
    found = project.run("phases", "Cu", bulk("Cu", "bct", a=2.6, c=3.5), calculator="emt").results[-1]
    _, turned = found.output["phases"]
    assert (turned["started_as"], turned["space_group_number"]) == ("I4/mmm", 225)
    assert "close to call" not in found.output["stable_phase"]
    assert any("turned into another phase" in warning for warning in found.warnings)


def test_a_failed_candidate_is_named(project):
    found = run(
        project,
        {"task": "structure", "formula": "Cu", "prototype": ["fcc", "bcc"]},
        {"task": "relax", "structure": "structure"},
        {"id": "far", "task": "structure", "formula": "Cu", "prototype": "hcp", "a_A": 2.9, "c_A": 4.0},
        {"id": "cut_short", "task": "relax", "structure": "far", "max_steps": 1},
        {"task": "phases", "candidates": ["relax", "cut_short"]},
    )
    assert found.state == "finished" and len(found.output["phases"]) == 2
    assert any("hcp" in warning and "Missing" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("start", "relax", "reason"),
    [
        ({"formula": ["Cu", "Au"]}, {}, "Use `hull`"),
        ({"formula": "Cu"}, {}, "two candidates"),
        ({"formula": "Cu", "prototype": ["fcc", "bcc"]}, {"pressure_GPa": [0, 5]}, "do not compare"),
    ],
)
def test_what_does_not_compare_is_refused(project, start, relax, reason):
    steps = [{"task": "structure", **start}, {"task": "relax", "structure": "structure", **relax}]
    with pytest.raises(InputError, match=reason):
        project.plan({"calculator": "emt", "steps": [*steps, {"task": "phases", "candidates": "relax"}]})


@pytest.mark.mlip
def test_silicon_turns_into_beta_tin(project):
    lattices = {"structure.prototype": ["diamond", "beta-tin"]}
    found = project.run("phases", "Si", calculator="mlip", settings=lattices).results[-1]
    [transition] = found.output["transitions"]
    assert transition["pressure_GPa"] == approx(9.81, abs=0.05) and not found.warnings
    assert (transition["from"], transition["to"]) == ("Si diamond", "Si beta-tin")


@pytest.mark.dft
@pytest.mark.long
def test_a_difference_within_the_mesh_error_is_too_close_to_call(project):
    calculator = {"name": "dft", "protocol": "fast", "kspacing_per_A": 0.9, "ecutwfc": 10, "ecutrho": 40}
    asked = {"structure.prototype": ["fcc", "hcp"], "phases.max_pressure_GPa": 0}
    found = project.run("phases", "Al", calculator=calculator, settings=asked).results[-1]
    second = found.output["phases"][1]
    assert 0 < second["enthalpy_above_lowest_per_atom_eV"] < second["mesh_error_per_atom_eV"]
    assert found.output["stable_phase"].startswith("too close to call")


def test_bcc_copper_falls_into_a_close_packed_structure(solve):
    found = solve({"formula": "Cu", "prototype": "bcc"}, relax={}, follow_mode={}, static={})
    followed = found["follow_mode"]
    assert followed["space_group_number"] in (194, 225) and followed["stable"]
    gain = found["relax"]["energy_per_atom_eV"] - found["static"]["energy_per_atom_eV"]
    assert followed["energy_gain_per_atom_eV"] == approx(gain, abs=1e-6) and gain > 0.032


def test_a_stable_crystal_is_handed_on_unchanged(project):
    *_, relaxed, followed = project.run("follow_mode", bulk("Cu", cubic=True)).results
    assert followed.output["energy_gain_per_atom_eV"] == 0 and followed.output["stable"]
    assert followed.atoms == relaxed.atoms


def test_a_rattle_is_seeded_and_lets_a_relaxation_leave_a_saddle(solve, project):
    cell = bulk("Cu", "bcc", a=2.855, cubic=True).repeat(2)
    first, again, other = (
        project.run("rattle", cell, settings={"rattle.seed": seed}).results[-1].atoms for seed in (1, 1, 2)
    )
    assert first == again != other
    assert solve(cell, rattle={}, relax={})["relax"]["energy_per_atom_eV"] < 0.0256 - 0.02


@pytest.mark.mlip
def test_cubic_calcium_titanate_tilts(project):
    asked = {"structure.prototype": "perovskite", "follow_mode.max_rounds": 1}
    found = project.run("follow_mode", "CaTiO3", calculator="mlip", settings=asked).results[-1]
    assert found.output["energy_gain_per_atom_eV"] > 0.04 and "max_rounds" in found.warnings[0]
    atoms = found.atoms.repeat(2)
    titanium = np.flatnonzero(atoms.symbols == "Ti")
    for oxygen in np.flatnonzero(atoms.symbols == "O")[:6]:
        one, other = titanium[atoms.get_distances(oxygen, titanium, mic=True).argsort()[:2]]
        assert atoms.get_angle(one, oxygen, other, mic=True) < 170
