"""Every task keeps to what it declares, units included; and what follows from its main numbers."""

import pytest
from ase import Atoms
from ase.build import bulk, fcc111
from pytest import approx
from scipy import constants

from atomatic_wf.plugin import check_task
from atomatic_wf.quantities import format_quantities
from atomatic_wf.store.hdf import build_image
from atomatic_wf.units import find_unit
from atomatic_wf.workflow.registry import BUILT_IN

SETTINGS = {
    "phonons": {"phonons.supercell": 2},
    "defect": {
        "defect.interstitial": "Cu",
        "defect.supercell": 2,
        "defect.site": "octahedral",
        "defect.bind": "vacancy",
    },
    "vacancy": {"vacancy.supercell": 2},
    "surface": {"surface.miller": "111", "surface.thickness_A": 6},
    "supercell": {"supercell.repeat": [1, 1, 2]},
    "substitute": {"substitute.element": "Ag", "substitute.sites": [0]},
    "select": {"select.highest": "a_A"},
    "reaction": {"reaction.products": "Cu"},
    "remove": {"remove.sites": [0]},
    "slab": {"slab.layers": 2},
    "add": {"add.species": "H", "add.site": "tetrahedral"},
    "strain": {"strain.strain": [0.01]},
    "fix": {"fix.sites": "Au"},
    "stack": {"stack.top": "graphene"},
    "nanoparticle": {"nanoparticle.diameter_A": 8},
    "phases": {"structure.prototype": ["fcc", "bcc"], "phases.max_pressure_GPa": 5},
    "orderings": {"orderings.elements": ["Ag"], "orderings.replacing": "Cu"},
    "sqs": {"sqs.element": "Ag", "sqs.fraction": 0.5, "sqs.replacing": "Cu"},
    "moments": {"moments.magmoms_muB": {"Cu": 1}},
    "follow_mode": {"follow_mode.supercell": 2},
    "thermal_conductivity": {"thermal_conductivity.supercell": 2, "thermal_conductivity.mesh": 3},
    "qha": {"qha.supercell": 2},
    "md": {"md.supercell": 1, "md.time_ps": 0.4},
    "migration": {"migration.supercell": 2, "migration.element": "Cu", "migration.images": 1},
    "neb": {"neb.final": bulk("Cu", cubic=True).repeat(2)[[0, *range(2, 32)]], "neb.images": 1},
    "stacking_fault": {"stacking_fault.layers": 6},
    "grain_boundary": {
        "grain_boundary.plane": "111",
        "grain_boundary.thickness_A": 6,
        "grain_boundary.starts": 2,
    },
    "adsorption": {"adsorption.adsorbate": "Ag", "adsorption.size": 1, "adsorption.layers": 2},
}
ONLY_BY_DFT = (
    "check",
    "converge",
    "bands",
    "dielectric",
    "charges",
    "work_function",
)  # each has its own test
MATERIALS = dict.fromkeys(["phases", "stacking_fault", "thermal_conductivity"], "Cu") | {
    "stack": "hBN",
    "elastic_2d": fcc111("Cu", (1, 1, 1), vacuum=8),
    "vibrations": Atoms("Cu2", [[0, 0, 0], [2.2, 0, 0]]),
    "neb": bulk("Cu", cubic=True).repeat(2)[1:],
}


LONG_DYNAMICS = ("melting", "conductivity", "short_range_order", "quench")  # in test_long_dynamics.py


@pytest.mark.parametrize(
    "task", [name for name in BUILT_IN if name not in (*ONLY_BY_DFT, *LONG_DYNAMICS, "calculate")]
)
@pytest.mark.slow
def test_a_task_conforms(task):
    assert check_task(task, MATERIALS.get(task, "Cu3Au"), calculator="emt", settings=SETTINGS.get(task))


@pytest.mark.dft
@pytest.mark.slow
def test_converge_conforms():
    calculator = {"name": "dft", "protocol": "fast", "kspacing_per_A": 1.0, "ecutwfc": 15, "ecutrho": 60}
    assert (
        check_task("converge", "Si", calculator=calculator, settings={"converge.tolerance": 5})["ecutwfc_Ry"]
        == 15
    )


@pytest.mark.parametrize("material", ["water", "graphene"])
def test_other_shapes_conform(material):
    assert check_task("structure", material)["dimensions"] < 3


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("expansion_per_K", 4.9e-5, "expansion = 4.90e-05 K⁻¹"),
        ("compliance_per_GPa", 0.00742, "compliance = 0.00742 GPa⁻¹"),
        ("diffusion_cm2_s", 5.12e-5, "diffusion = 5.12e-05 cm²/s"),
        ("barrier_eV", 0.00041, "barrier = 0.000410 eV"),
        ("softening_K", 0.4, "softening = 0.400 K"),
        ("bulk_modulus_GPa", 173.84, "B = 173.8 GPa"),
        ("slope_GPa_K", 0.02, "slope GPa K = 0.0200"),  # an unknown unit is never cut down to a known one
        ("states_per_Ry", 2.5, "states per Ry = 2.500"),
    ],
)
def test_units_and_figures(key, value, shown):
    assert format_quantities({key: value}) == shown
    stored = find_unit(key).stored.encode() if find_unit(key) else b"units"
    assert (stored in build_image({key: value})) is bool(find_unit(key))


def test_what_follows_from_the_tensor(solve):
    found = solve({"formula": "Cu"}, relax={}, elastic={})["elastic"]
    bulk, shear, rho = found["bulk_modulus_GPa"] * 1e9, found["shear_modulus_GPa"] * 1e9, 9124.0
    assert found["density_g_cm3"] * 1e3 == approx(rho, rel=1e-3)
    assert (found["pugh_ratio"], found["zener_ratio"]) == approx(
        (bulk / shear, 2 * 89.9 / (172.6 - 115.4)), rel=0.01
    )
    along, across = ((bulk + 4 * shear / 3) / rho) ** 0.5, (shear / rho) ** 0.5
    assert (found["longitudinal_velocity_m_s"], found["transverse_velocity_m_s"]) == approx(
        (along, across), rel=1e-3
    )
    mean = ((2 / across**3 + 1 / along**3) / 3) ** (-1 / 3)
    debye = constants.h / constants.k * (3 / (4 * constants.pi * 11.565e-30)) ** (1 / 3) * mean
    assert found["debye_temperature_K"] == approx(debye, rel=1e-3)

    unstable = solve({"formula": "Cu", "prototype": "bcc"}, relax={}, elastic={})["elastic"]
    assert [unstable[key] for key in ("pugh_ratio", "zener_ratio", "debye_temperature_K")] == [None] * 3
    assert (
        solve({"formula": "Cu", "prototype": "hcp"}, relax={}, elastic={})["elastic"]["zener_ratio"] is None
    )


def test_thermal_values_at_any_temperature(project):
    flow = project.run(
        "phonons", "Al", settings={"phonons.supercell": 2, "phonons.temperature_K": [100, 110, 5000]}
    )
    cold, between, hot = (result.output for result in flow.results[-3:])
    curve = dict(
        zip(cold["thermal"]["temperatures_K"], cold["thermal"]["heat_capacity_J_K_mol"], strict=True)
    )
    assert (
        cold["heat_capacity_J_K_mol"] == approx(curve[100])
        and curve[100] < between["heat_capacity_J_K_mol"] < curve[120]
    )
    assert hot["heat_capacity_J_K_mol"] == approx(3 * constants.R, rel=2e-3)
    assert hot["entropy_J_K_mol"] > cold["entropy_J_K_mol"] and hot["free_energy_kJ_mol"] < 0
