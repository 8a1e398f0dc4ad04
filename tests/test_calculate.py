"""Expressions, and the measured values that they can name."""

import pytest
from pytest import approx

from atomatic_wf import InputError, Project


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("calculate"))
    steps = [
        {"id": "start", "task": "structure", "formula": "Cu"},
        {"task": "relax", "structure": "start"},
        *({"task": task, "structure": "relax"} for task in ("elastic", "phonons", "cohesive_energy")),
        {"task": "surface", "structure": "relax", "miller": ["111", "100"]},
        {"task": "supercell", "structure": "relax", "repeat": [2, 1, 1]},
        {"task": "static", "structure": "supercell"},
        {"id": "big", "task": "supercell", "structure": "relax", "repeat": [4, 4, 4]},
        {"id": "holed", "task": "remove", "structure": "big", "sites": [0]},
        {"id": "alloy", "task": "substitute", "structure": "big", "element": "Au", "sites": [0]},
        *({"id": f"E_{name}", "task": "static", "structure": name} for name in ("big", "holed", "alloy")),
        {"id": "gold", "task": "structure", "formula": "Au"},
        {"id": "Au", "task": "static", "structure": "gold"},
        {"id": "pressed", "task": "relax", "structure": "start", "pressure_GPa": 10},
        {"id": "bcc", "task": "structure", "formula": "Cu", "prototype": "bcc"},
        {"id": "other", "task": "relax", "structure": "bcc"},
        {"id": "Si", "task": "structure", "formula": "Si"},
        {"id": "failed", "task": "relax", "structure": "Si", "calculator": "emt"},
    ]
    return project, {result.step: result.id for result in project.submit({"steps": steps}).wait().results}


@pytest.mark.parametrize(
    ("expression", "value", "unit"),
    [
        ("{elastic}.bulk_modulus_GPa / {elastic}.shear_modulus_GPa", 2.364, ""),
        ("({elastic}.C11_GPa − {elastic}.constants_GPa.C12)/2 -> kbar", 285.9, "kbar"),
        ("{elastic}.elastic_tensor_GPa[3][3] - 100 kbar", 79.9, "GPa"),
        ("{elastic}.bulk_modulus_GPa / 1345 kbar", 1.0, ""),
        ("sqrt({elastic}.shear_modulus_GPa / {elastic}.density_g_cm3) -> km/s", 2.497, "km/s"),
        ("({relax}.a_A - 3.615 Å) / 3.615 A -> %", -0.6966, "%"),
        ("(4 * {relax}.volume_per_atom_A3)^(1/3)", 3.590, "Å"),
        ("{relax}.lattice_A[0]**3 / 4 -> nm3", 0.011565, "nm³"),
        ('{surface}.surface_energy_J_m2["111"] / {surface}.surface_energy_J_m2.100', 0.9206, ""),
        ("{surface}.surface_energy_J_m2['111'] -> meV/Å^2", 65.17, "meV/Å²"),
        ("{cohesive_energy}.cohesive_energy_per_atom_eV -> kJ per mole", 339.3, "kJ/mol"),
        ("{phonons}.highest_frequency_THz -> cm-1", 271.6, "1/cm"),
        ("max({phonons}.frequencies_THz.X) -> meV", 33.67, "meV"),
        (
            "interp(300 K, {phonons}.thermal.temperatures_K, {phonons}.thermal.heat_capacity_J_K_mol) / R",
            2.811,
            "",
        ),
        ("{other}.energy_per_atom_eV - {static}.energy_eV / {static}.n_atoms -> meV/atom", 32.7, "meV/atom"),
        ("30 deg * 4 Å / {relax}.volume_per_atom_A3**(1/3)", 53.06, "°"),
        ("30 deg * 1 nm / 5 Å + 1 rad", 117.30, "°"),
        ("30 deg * 2 GPa / 10 kbar -> rad", 1.0472, "rad"),
        ("(33 deg - 30 deg) / 30 deg -> %", 10, "%"),
        ("1 THz -> rad/ps", 6.283, "rad/ps"),
        ("1 THz -> deg/fs", 0.36, "°/fs"),
        ("1 rad/ps -> meV", 0.6582, "meV"),
        ("1 rad/ps -> THz", 0.15915, "THz"),
        ("1 rad/ps -> cm-1", 5.309, "1/cm"),
        ("1 meV -> rad/ps", 1.5193, "rad/ps"),
        ("hbar * 1 rad/ps -> meV", 0.6582, "meV"),
        ("k_B * 300 K -> meV", 25.85, "meV"),
        ("{elastic}.bulk_modulus_GPa - measured.copper.bulk_modulus_GPa", -9.80, "GPa"),
        ('measured.TiO2.gap_eV["mp-390"]', 3.3, "eV"),
    ],
)
def test_values(study, expression, value, unit):
    project, ids = study
    found = project.calculate(expression.format(**ids))
    assert (found["value"], found["unit"]) == (approx(value, rel=0.005), unit)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("{elastic}.bulk_modulus_GPa + {relax}.a_A", "units do not fit"),
        ("{elastic}.bulk_modulus_GPa - 140", "Give each typed number its unit"),
        ("{relax}.angles_deg[0] - 60", "units do not fit"),
        ("1 THz + 1 rad/ps", "units do not fit"),
        ("2 * pi * 1 THz -> rad/ps", "2π already"),
        ("1 / 1 ps -> rad/ps", "cycles or radians"),
        ("1 THz * 1 ps -> deg", "cycles or radians"),
        ("30 deg -> %", "cannot be given in %"),
        ("{E_big}.energy_eV -> eV/atom", "whole cell"),
        ("{relax}.a_A -> eV", "cannot be given in eV"),
        ("{phonons}.heat_capacity_J_K_mol -> k_B/atom", "formula unit"),
        ("100 * {relax}.a_A / 3.615 Å -> %", "multiplies by 100"),
        ("{relax}.a_A -> parsec", "no unit"),
        ("{relax}.lattice", "Did you mean 'lattice_A'"),
        ("{relax}.lattice_A[3]", "0 to 2"),
        ("{surface}.surface_energy_J_m2", "111, 100"),
        ("{elastic}.stable + 1", "no number"),
        ("{elastic}.mesh_error_GPa", "has no"),
        ("{failed}.energy_eV", "is failed"),
        ("jaaaaaaaaaaa.energy_eV", "jaaaaaaaaaaa"),
        (
            "interp(5000 K, {phonons}.thermal.temperatures_K, {phonons}.thermal.entropy_J_K_mol)",
            "extrapolated",
        ),
        ("measured.TiO2.gap_eV", "Several polymorphs"),
        ("1 / 0", "no finite value"),
        ("sqrt(-1)", "no finite value"),
        ("9 ** 9 ** 9 ** 9", "no finite value"),
        ("(" * 900 + "1" + ")" * 900, "cannot be evaluated"),
        ("1+" * 2000, "characters"),
        ("", "cannot be evaluated"),
        ("sqrt(1, 2)", "does not take 2 values"),
        ("2 * (1 GPa + 3 K) / 4", r"In '1 GPa ?\+ ?3 K': The units do not fit"),
        ("1 + asin(2)", r"In 'asin\(2\)': It has no finite value"),
        ("sin(3 K)", "is no angle"),
        ("asin(0.5) * 180 / pi", "keeps its unit"),
        ("3.4 eV -> V", "the charge that moves"),
        ("2 + * 3 K", r"cannot be evaluated at '\*"),
        ("sine(1)", "'sine' is no function"),
        ("open('made', 'w')", "not arithmetic"),
        ("__import__('os').getcwd()", "not arithmetic"),
        ("{relax}.__class__", "has no '__class__'"),
        ("(1).real", "not arithmetic"),
        ("[x for x in (1, 2)]", "not arithmetic"),
    ],
)
def test_refusals(study, expression, cause):
    project, ids = study
    with pytest.raises(InputError, match=cause):
        project.calculate(expression.format(**ids))


@pytest.mark.parametrize(
    "expression",
    [
        "{E_big}.energy_eV - {E_holed}.energy_eV",
        "{E_big}.energy_eV - {E_big}.energy_per_atom_eV",
        "{E_alloy}.energy_eV - {E_big}.energy_eV",
        "{Au}.energy_per_atom_eV - {relax}.enthalpy_per_atom_eV -> meV/atom",
        "{E_holed}.energy_eV - 0.984 * {E_big}.energy_eV",
        "{E_big}.energy_eV + {cohesive_energy}.cohesive_energy_per_atom_eV",
        "({E_holed}.energy_eV - {E_big}.energy_eV) / 20 Å^2 -> J/m2",
        "exp(({E_big}.energy_eV - {E_holed}.energy_eV) / (k_B * 900 K))",
        "abs({E_big}.energy_eV - {E_holed}.energy_eV) / {E_big}.energy_eV",
        "min({E_big}.energy_eV, {E_holed}.energy_eV)",
    ],
)
def test_energies_that_do_not_balance_are_marked(study, expression):
    project, ids = study
    assert "do not balance" in project.calculate(expression.format(**ids))["warnings"][0]


@pytest.mark.parametrize(
    "expression",
    [
        "{E_holed}.energy_eV - 63/64 * {E_big}.energy_eV",
        "{E_holed}.energy_eV - {E_holed}.n_atoms * {relax}.energy_per_atom_eV",
        "{E_holed}.energy_eV - {E_big}.energy_eV + {relax}.energy_per_atom_eV",
        "{E_alloy}.energy_eV - {E_big}.energy_eV + {relax}.energy_per_atom_eV - {Au}.energy_per_atom_eV",
        "{E_alloy}.energy_per_atom_eV - (63 * {relax}.energy_per_atom_eV + {Au}.energy_per_atom_eV) / 64",
        "{E_holed}.energy_eV / 20 Å^2 - 63 * {relax}.energy_per_atom_eV / 20 Å^2",
        "{cohesive_energy}.atoms.Cu.energy_eV - {relax}.energy_per_atom_eV",
        "{E_big}.energy_eV + 64 * {cohesive_energy}.cohesive_energy_per_atom_eV",
        "{E_big}.energy_eV + {Au}.energy_eV",
        "{E_big}.energy_eV / 64 -> meV/atom",
    ],
)
def test_right_balances_are_not_marked(study, expression):
    project, ids = study
    assert "balance" not in " ".join(project.calculate(expression.format(**ids))["warnings"])


def test_a_balance_names_both_sides_and_knows_single_calculations(study):
    project, ids = study
    [single] = [
        job["job_id"]
        for job in project.lineage(ids["E_holed"])["jobs"]
        if job["created_by"] == ids["E_holed"]
    ]
    found = project.calculate(f"{ids['E_big']}.energy_eV - {single}.energy_eV")
    assert "64 Cu less 63 Cu" in found["warnings"][0]
    found = project.calculate(f"63 * {ids['relax']}.energy_per_atom_eV - {ids['E_holed']}.energy_eV")
    assert (found["value"], found["unit"]) == (approx(-1.2, abs=0.1), "eV")


@pytest.mark.slow
def test_total_energies_of_unlike_methods_are_not_subtracted(project, isolated_settings):
    isolated_settings.write_text('[calculators.own]\nfactory = "ase.calculators.emt:EMT"\nversion = "1"')
    settings = {"structure.prototype": ["fcc", "bcc"]}
    fcc, bcc, own_fcc, own_bcc = (
        f"{result.id}.energy_per_atom_eV"
        for name in ("emt", "own")
        for result in project.run("static", "Cu", calculator=name, settings=settings).results[2:]
    )
    for expression in (f"{bcc} - {own_fcc}", f"{bcc} - {fcc}/2 - 0.5*{own_fcc}", f"min({fcc}, {own_fcc})"):
        with pytest.raises(InputError, match="emt against own"):
            project.calculate(expression)
    short = {"md.time_ps": 0.8, "md.supercell": 2}
    warm = f"{project.run('md', 'Cu', settings=short)['md'].id}.total_energy_per_atom_eV"
    with pytest.raises(InputError, match="emt against own"):
        project.calculate(f"{warm} - {own_fcc}")
    assert 0.02 < project.calculate(f"{warm} - {fcc}")["value"] < 0.15  # 3 kT is 0.078 eV
    assert project.calculate(f"({bcc} - {fcc}) - ({own_bcc} - {own_fcc})")["value"] == approx(0, abs=1e-9)


def test_dft_energies_compare_only_with_the_same_cutoffs_functional_and_u():
    from atomatic_wf.calculators.espresso.calculator import Espresso

    def scale(kpoints=4, u=(), **parameters):
        method = {
            "calculator": "espresso",
            "library": "efficiency",
            "kpoints": [kpoints] * 3,
            "hubbard_U_eV": dict(u),
        }
        return Espresso.energy_scale(
            method | {"parameters": {"ecutwfc": 30, "conv_thr": 1e-9} | parameters}, ["Si"]
        )

    assert scale() == scale(kpoints=8, conv_thr=1e-6)
    assert scale() not in [
        scale(ecutwfc=40),
        scale(input_dft="lda"),
        scale(vdw_corr="d3"),
        scale(u={"Ni-3d": 6}),
    ]


@pytest.mark.slow
def test_the_command_and_measured_values_beside_a_result(study, cli):
    project, ids = study

    def run(*words, **options):
        return cli(*words, "--project", project.path, **options)

    found = run("calculate", f"{ids['elastic'][:7]}.C44_GPa", "--unit", "kbar", "--json").value
    assert (found["value"], found["unit"], found["job_ids"]) == (approx(899, abs=1), "kbar", [ids["elastic"]])
    assert run("calculate", f"{ids['relax']}.a_A").stdout == "3.590 Å\n"
    assert "units do not fit" in run("calculate", "1 eV + 1 Å", status=2).stderr
    assert "Measured: bulk modulus = 144.3 GPa" in run("show", ids["elastic"]).stdout
    assert "Measured: cohesive energy = 3.49 eV/atom" in run("show", ids["cohesive_energy"]).stdout
    beside = {
        step: run("show", ids[step], "--json").value["measured"]
        for step in ("relax", "pressed", "other", "start")
    }
    assert [step for step, values in beside.items() if values] == ["relax"]


@pytest.mark.parametrize(
    "expression, value, unit",
    [
        ("2 * asin(1.5406 Å / (2 * 2.0871 Å)) -> deg", 43.317, "°"),
        ("sin(30 deg) + cos(pi) + tan(45°)", 0.5, ""),
        ("atan2(1 nm, -10 Å) -> deg", 135, "°"),
        ("6.8 eV / (2 e)", 3.4, "V"),
        ("250 mV * e -> eV", 0.25, "eV"),
        ("hbar**2 / (m_e * 1 Å**2) -> eV", 7.61996, "eV"),
        ("1 e -> C", 1.602177e-19, "C"),
        ("ceil(12 Å / 3.6 Å)", 4, ""),
    ],
)
def test_angles_volts_and_the_electron(project, expression, value, unit):
    found = project.calculate(expression)
    assert (found["value"], found["unit"]) == (pytest.approx(value, rel=1e-4, abs=0), unit)
