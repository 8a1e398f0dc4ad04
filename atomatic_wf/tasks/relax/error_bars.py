"""How far a relaxed structure is from that of tighter limits, or of a finer method."""

from atomatic_wf.calculators.dft import as_dft
from atomatic_wf.calculators.goals import GPA_PER_EV_A3
from atomatic_wf.calculators.relaxation.coordinates import MANDEL, free_basis, gradient, moved
from atomatic_wf.calculators.relaxation.volume import guess_modulus, scaled
from atomatic_wf.physics.crystal import Crystal
from atomatic_wf.physics.description import describe
from atomatic_wf.physics.relaxing.relaxation import Relaxation
from atomatic_wf.physics.relaxing.volume_checks import PULAY_RATIO, pulay_stress
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Calculating, Request, Values, calculate
from atomatic_wf.workflow.uncertainty.part import Knob, Notch
from atomatic_wf.workflow.uncertainty.values import Numbers

_SOFT_EV_A2 = 2.0  # a spring on which a force that is left still has its energy to gain
_TIGHTEST_EV_A = 1e-6


def limits_knob(output: Values, numbers: Numbers, structure: Structure, relaxation: Relaxation) -> Knob:
    """Return the limits on force and stress as a knob, whose errors follow from what is left of those."""
    stress = output["residual_stress_GPa"]
    if stress is None:
        stress = 0.0 if relaxation.move(structure) == "ions" else output["force_limit_eV_A"] * 10
    volume_strain = stress / guess_modulus(structure) if stress else 0.0
    per_atom_eV = output["max_force_eV_A"] ** 2 / (2 * _SOFT_EV_A2)
    if stress and structure.pbc.all():
        per_atom_eV += stress * volume_strain * structure.volume / len(structure) / GPA_PER_EV_A3
    errors = {}
    for place, value in numbers.items():
        if place[0].endswith("_GPa"):
            errors[place] = stress  # what is left on the free axes reaches the held ones at most in full
        elif place[0].endswith("_eV"):
            errors[place] = per_atom_eV * (len(structure) if place[0] == "energy_eV" else 1)
        else:
            errors[place] = abs(value) * volume_strain / (2 if place[0].endswith("_A") else 1)

    force, stress_limit = output["force_limit_eV_A"], output["stress_limit_GPa"]
    tighter = {"max_force_eV_A": force / 10, "max_stress_GPa": stress_limit and stress_limit / 10}
    finer = Notch(10 / force, f"{force / 10:g} eV/Å", tighter) if force > _TIGHTEST_EV_A else None
    is_given = bool(relaxation.max_force_eV_A or relaxation.max_stress_GPa)
    return Knob("limit on forces", Notch(1 / force, f"{force:g} eV/Å"), None, finer, 1, is_given, errors)


def one_step_on(material: Material, output: Values, relaxation: Relaxation) -> Calculating[Values]:
    """Compute the relaxed cell once more, and return the output after the step that this calls for."""
    crystal = Crystal(material, relaxation.reduce(material.structure))
    cell, move = crystal.primitive, relaxation.move(material.structure)
    again = yield from calculate(Request("relaxed cell", cell, output["method"]))
    change = again.energy / len(cell) - output["energy_per_atom_eV"]
    changed = {key: output[key] + change for key in ("energy_per_atom_eV", "enthalpy_per_atom_eV")}
    changed["energy_eV"] = output["energy_eV"] + change * len(material.structure)
    if again.total_magmom is not None:
        changed["magnetic_moment_per_atom_muB"] = again.total_magmom / len(cell)
    if move == "ions":
        return {**output, **changed}

    before, pulay = crystal.reference(output["method"]), output["pulay_stress_GPa"] or 0
    pressure = pressure_before = relaxation.pressure_GPa + pulay
    if pulay and move == "cell" and not as_dft(material.calculator).has_usual_cutoffs(output["method"]):
        # A higher cutoff has less Pulay stress. That was removed from the result, so it is no error of it.
        expanded = yield from calculate(Request("Pulay check", scaled(cell, PULAY_RATIO), output["method"]))
        pressure = relaxation.pressure_GPa + pulay_stress(again, expanded)
    slope = gradient(again, pressure) - (gradient(before, pressure_before) if before else 0)
    basis = free_basis(cell, move, relaxation.free_axes)
    curvature = crystal.landscape().curvature
    step = curvature.newton_step(slope, basis)
    after = moved(cell, step)
    if relaxation.free_axes and output["stress_GPa"] is not None:
        stress = (gradient(again, pressure) + curvature.times(step))[-6:] / MANDEL
        changed["stress_GPa"] = stress / cell.volume * GPA_PER_EV_A3
    return {**output, **changed, **_sizes_after(output, cell, after)}


def _sizes_after(output: Values, cell: Structure, after: Structure) -> Values:
    """Return the lengths, the volume and the density once the primitive cell has become `after`."""
    old, new = describe(cell), describe(after)
    growth = after.volume / cell.volume
    lengths = zip(output["lattice_A"], old["lattice_A"] or [], new["lattice_A"] or [], strict=False)
    return {
        "lattice_A": [length * later / earlier for length, earlier, later in lengths],
        "volume_per_atom_A3": output["volume_per_atom_A3"] and output["volume_per_atom_A3"] * growth,
        "density_g_cm3": output["density_g_cm3"] and output["density_g_cm3"] / growth,
    }
