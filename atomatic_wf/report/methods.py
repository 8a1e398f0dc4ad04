"""A methods paragraph made from the records. <cite:key> marks a citation until it is numbered."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from atomatic_wf.api.html import Html, tag
from atomatic_wf.report.citations import CITATIONS

if TYPE_CHECKING:
    from atomatic_wf import Result

Outputs = list[dict[str, Any]]
_MOST_LISTED = 8
_DESCRIBED = ("ecutwfc", "ecutrho", "occupations", "smearing", "degauss", "input_dft", "nspin")


def methods(results: "list[Result]") -> list[Html]:
    finished = _with_ancestors([result for result in results if result.state == "finished"])
    if not finished:
        return []
    by_task, by_calculator = defaultdict(list), defaultdict(list)
    for result in finished:
        if result._flow.document and (method := result.output.get("method")):
            by_task[result.task].append(result.output)
            by_calculator[method["calculator"]].append(method)
    sentences = [_software(finished)]
    sentences += [_CALCULATORS.get(name, _custom)(used) for name, used in by_calculator.items()]
    sentences += [describe(by_task[task]) for task, describe in _TASKS.items() if task in by_task]
    cited: dict[str, int] = {}
    text = re.sub(
        f"<cite:({'|'.join(CITATIONS)})>",
        lambda mark: f"[{cited.setdefault(mark[1], len(cited) + 1)}]",
        " ".join(sentences),
    )
    references = [
        tag("li", f"{paper}, ", tag("a", f"doi:{doi}", href=f"https://doi.org/{doi}"))
        for paper, doi in (CITATIONS[key] for key in cited)
    ]
    return [tag("p", text), tag("ol", references)]


def _with_ancestors(results: "list[Result]") -> "list[Result]":
    """A report on one job still says how its structure was relaxed."""
    found, pending = {result.id: result for result in results}, list(results)
    while pending:
        result = pending.pop()
        parent = result._planned.get("parent_job")
        if parent in result._flow._planned and parent not in found:
            found[parent] = result._flow._result(parent)
            pending.append(found[parent])
    return list(found.values())


def _listed(values: Iterable[Any]) -> str:
    """The distinct values in words; many numbers as their range."""
    distinct = sorted(set(values))
    words = [f"{value:.4g}" if isinstance(value, float) else str(value) for value in distinct]
    words = list(dict.fromkeys(words))
    if len(words) > 3 and not isinstance(distinct[0], str):
        return f"{words[0]} to {words[-1]}"
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED:] = [f"{len(words) - _MOST_LISTED} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _of(rows: Outputs, key: str) -> str:
    return _listed(row[key] for row in rows if row.get(key) is not None)


def _software(results: "list[Result]") -> str:
    versions = [result._record.versions for result in results if result._record]
    text = (
        f"The work was run with atomatic {_of(versions, 'atomatic_wf')} on jobflow {_of(versions, 'jobflow')}"
    )
    if not any(result._flow.document for result in results):
        return f"{text} <cite:jobflow>."
    return (
        f"{text} <cite:jobflow>, with ASE {_of(versions, 'ase')} <cite:ase> for structures and spglib "
        f"{_of(versions, 'spglib')} <cite:spglib> for symmetry."
    )


def _emt(used: Outputs) -> str:
    return f"Energies and forces came from effective-medium theory <cite:emt> ({_of(used, 'version')})."


def _sevennet(used: Outputs) -> str:
    return (
        f"Energies and forces came from the machine-learned potential SevenNet <cite:sevennet> "
        f"({_of(used, 'version')}, weights {_of(used, 'model')})."
    )


def _custom(used: Outputs) -> str:
    return (
        f"Energies and forces came from the ASE calculator {_of(used, 'factory')} ({_of(used, 'version')})."
    )


def _espresso(used: Outputs) -> str:
    parameters = [method["parameters"] for method in used]
    files = _listed(found["file"] for method in used for found in method["pseudopotentials"].values())
    occupations = _listed(
        f"{given.get('smearing', 'gaussian')} smearing of {given.get('degauss')} Ry"
        if given["occupations"] == "smearing"
        else f"{given['occupations']} occupations"
        for given in parameters
    )
    hubbard = _listed(f"{u} eV on {shell}" for method in used for shell, u in method["hubbard_U_eV"].items())
    overridden = _listed(
        f"{name} = {method['parameters'][name]}"
        for method in used
        for name in method["overridden"]
        if name not in _DESCRIBED
    )
    functionals = _listed(given.get("input_dft", "PBE <cite:pbe>") for given in parameters)
    magnetic = [given.get("nspin") == 2 for given in parameters]
    sentences = [
        f"Density-functional calculations used Quantum ESPRESSO <cite:espresso> ({_of(used, 'version')}), "
        f"the functional {functionals}, and the SSSP {_of(used, 'library')} pseudopotentials <cite:sssp> "
        f"({files}).",
        f"The cutoffs were {_of(parameters, 'ecutwfc')} Ry for wave functions and "
        f"{_of(parameters, 'ecutrho')} Ry for the density, with {occupations}.",
        f"Meshes of {_listed(_times(method['kpoints']) for method in used)} k-points passed through Γ.",
        any(magnetic) and f"{'All' if all(magnetic) else 'Some'} calculations were spin-polarised.",
        hubbard and f"The Hubbard U was {hubbard}.",
        overridden and f"Other pw.x settings were {overridden}.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _times(counts: list[int]) -> str:
    return "×".join(map(str, counts))


def _relax(outputs: Outputs) -> str:
    def left(key: str) -> str:
        return f"{max(max(output[key] or 0 for output in outputs), 1e-9):.1e}"

    with_cell = [output for output in outputs if output["residual_stress_GPa"] is not None]
    text = f"Structures were relaxed until forces were at most {left('max_force_eV_A')} eV/Å"
    if not with_cell:
        return f"{text}, in fixed cells."
    pressures = _listed(round(output["pressure_GPa"], 1) + 0.0 for output in with_cell)
    return f"{text} and residual stresses at most {left('residual_stress_GPa')} GPa, at {pressures} GPa."


def _eos(outputs: Outputs) -> str:
    forms = _listed("–".join(word.capitalize() for word in output["form"].split("_")) for output in outputs)
    return (
        f"Equations of state are {forms} fits to {_listed(len(o['volumes_per_atom_A3']) for o in outputs)} "
        f"volumes, with the cell {_of(outputs, 'shape')} at each."
    )


def _elastic(outputs: Outputs) -> str:
    return (
        f"Elastic tensors are central differences of the stress at strains of ±{_of(outputs, 'strain')}, "
        f"with {_of(outputs, 'ions')} ions, in the IEEE frame; the moduli are Hill averages."
    )


def _phonons(outputs: Outputs) -> str:
    return (
        f"Harmonic phonons were computed with phonopy {_of(outputs, 'phonopy_version')} <cite:phonopy> from "
        f"displacements of {_of(outputs, 'displacement_A')} Å in supercells of {_of(outputs, 'n_sites')} "
        "atoms, without LO–TO splitting, along the paths of seekpath <cite:seekpath>."
    )


def _references(outputs: Outputs) -> str:
    return _listed(f"{name} ({r['phase']})" for output in outputs for name, r in output["references"].items())


def _vacancy(outputs: Outputs) -> str:
    text = f"Neutral vacancies were relaxed in fixed supercells of {_of(outputs, 'n_sites')} sites"
    references = _references(outputs)
    return (
        f"{text}; in compounds the chemical potentials are those of {references}."
        if references
        else f"{text}."
    )


def _surface(outputs: Outputs) -> str:
    thicknesses = _listed(round(slab["thickness_A"]) for o in outputs for slab in o["slabs"].values())
    return f"Surface energies are those of relaxed, unreconstructed slabs {thicknesses} Å thick."


def _formation_energy(outputs: Outputs) -> str:
    return f"Formation energies refer to {_references(outputs)}, relaxed with the same settings and pressure."


_CALCULATORS: dict[str, Callable[[Outputs], str]] = {
    "emt": _emt,
    "espresso": _espresso,
    "sevennet": _sevennet,
}
_TASKS: dict[str, Callable[[Outputs], str]] = {
    "relax": _relax,
    "eos": _eos,
    "elastic": _elastic,
    "phonons": _phonons,
    "vacancy": _vacancy,
    "surface": _surface,
    "formation_energy": _formation_energy,
}
