"""What a report says of pw.x."""

from collections.abc import Iterator

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.dispersion import dispersion_text
from atomatic_wf.calculators.sampling import mesh_text
from atomatic_wf.prose import Citation, listed, values_of

_ESPRESSO = Citation(
    "P. Giannozzi et al., J. Phys.: Condens. Matter 29, 465901 (2017)", "10.1088/1361-648X/aa8f79"
)
_PBE = Citation(
    "J. P. Perdew, K. Burke and M. Ernzerhof, Phys. Rev. Lett. 77, 3865 (1996)", "10.1103/PhysRevLett.77.3865"
)
_SSSP = Citation("G. Prandini et al., npj Comput. Mater. 4, 72 (2018)", "10.1038/s41524-018-0127-2")
_DUDAREV = Citation("S. L. Dudarev et al., Phys. Rev. B 57, 1505 (1998)", "10.1103/PhysRevB.57.1505")
_DESCRIBED = ("ecutwfc", "ecutrho", "occupations", "smearing", "degauss", "input_dft", "nspin")


def methods_text(used: list[Method]) -> str:
    """Return the report's paragraph on the calculations that were done with these methods."""
    sentences = [
        _code_sentence(used),
        _cutoff_sentence(used),
        *_mesh_sentences(used),
        *_spin_and_box_sentences(used),
        dispersion_text(used),
        _hubbard_sentence(used),
        _other_settings_sentence(used),
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _code_sentence(used: list[Method]) -> str:
    files = []
    for method in used:
        files += [found["file"] for found in method["pseudopotentials"].values()]
    functionals = listed(method["parameters"].get("input_dft", f"PBE {_PBE}") for method in used)
    return (
        f"Density-functional calculations used Quantum ESPRESSO {_ESPRESSO} ({values_of(used, 'version')}), "
        f"the functional {functionals}, and the SSSP {values_of(used, 'library')} pseudopotentials {_SSSP} "
        f"({listed(files)})."
    )


def _cutoff_sentence(used: list[Method]) -> str:
    parameters = [method["parameters"] for method in used]
    occupations = []
    for given in parameters:
        if given["occupations"] == "smearing":
            occupations.append(f"{given.get('smearing', 'gaussian')} smearing of {given.get('degauss')} Ry")
        else:
            occupations.append(f"{given['occupations']} occupations")
    return (
        f"The cutoffs were {values_of(parameters, 'ecutwfc')} Ry for wave functions and "
        f"{values_of(parameters, 'ecutrho')} Ry for the density, with {listed(occupations)}."
    )


def _mesh_sentences(used: list[Method]) -> Iterator[str]:
    centred = [mesh_text(method) for method in used if not method.get("mesh_is_shifted")]
    shifted = [mesh_text(method) for method in used if method.get("mesh_is_shifted")]
    if centred:
        yield f"Meshes of {listed(centred)} k-points passed through Γ."
    if shifted:
        yield f"For the response to a field, meshes of {listed(shifted)} were shifted off Γ."


def _spin_and_box_sentences(used: list[Method]) -> Iterator[str]:
    has_spin = [method["parameters"].get("nspin") == 2 for method in used]
    if any(has_spin):
        yield f"{'All' if all(has_spin) else 'Some'} calculations were spin-polarised."
    vacuum = values_of(used, "vacuum_A")
    if vacuum:
        yield f"Molecules and atoms lay in boxes with {vacuum} Å of vacuum."


def _hubbard_sentence(used: list[Method]) -> str:
    values = []
    for method in used:
        values += [f"{U} eV on {shell}" for shell, U in method["hubbard_U_eV"].items()]
    if not values:
        return ""
    start = "The" if all(method["hubbard_U_eV"] for method in used) else "Where one was used, the"
    return (
        f"{start} Hubbard U was {listed(values)}, in Dudarev's form {_DUDAREV}, with Löwdin-orthogonalised "
        "atomic orbitals as projectors (ortho-atomic)."
    )


def _other_settings_sentence(used: list[Method]) -> str:
    others = []
    for method in used:
        names = [name for name in method["overridden"] if name not in _DESCRIBED]
        others += [f"{name} = {method['parameters'][name]}" for name in names]
    return f"Other pw.x settings were {listed(others)}." if others else ""
