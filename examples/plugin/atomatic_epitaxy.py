"""An example plug-in: a task with two inputs, and a calculator."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from pydantic import Field

from atomatic_wf.plugin import AseCalculator, Calculating, Citation, Input, Material, Request, Task, relaxed

MORSE_PAPER = Citation(
    "L. A. Girifalco and V. G. Weizer, Phys. Rev. 114, 687 (1959)", "10.1103/PhysRev.114.687"
)


class MismatchOutput(TypedDict):
    mismatch_percent: Annotated[float, "Positive where the film is stretched"]
    strain_energy_per_atom_eV: Annotated[float, "Of stretching the film evenly by that much"]


class Mismatch(Task):
    """Lattice mismatch of a film on a substrate of the same structure, and the energy that it costs."""

    substrate: Input = Field(description="The step or job that holds the substrate")

    Output = MismatchOutput
    headline = ("mismatch_percent", "strain_energy_per_atom_eV")
    phrases = {r"(?:lattice )?(?:mismatch|misfit)": None}

    def run(self, material: Material) -> Calculating[tuple[Material, MismatchOutput]]:
        film = yield from relaxed(material)
        substrate = (yield from relaxed(self.substrate.material)).structure
        free = film.structure
        ratio = ((substrate.volume / len(substrate)) / (free.volume / len(free))) ** (1 / 3)
        strained = free.deformed([[ratio, 0, 0], [0, ratio, 0], [0, 0, ratio]])
        before, after = yield [
            Request("free", free, film.method()),
            Request("strained", strained, film.method()),
        ]
        if abs(ratio - 1) > 0.07:
            film = film.warned("A film with a mismatch of over 7 % seldom grows coherently.")
        return film, {
            "mismatch_percent": 100 * (ratio - 1),
            "strain_energy_per_atom_eV": (after.energy - before.energy) / len(free),
        }

    @classmethod
    def methods_text(cls, outputs: list[Mapping[str, Any]]) -> str:
        return "Lattice mismatches are ratios of the cube roots of the relaxed volumes per atom."


class Morse(AseCalculator):
    """A Morse pair potential for copper."""

    depth_eV: float = Field(0.3429, gt=0, description="Of the well")

    elements = ("Cu",)
    note = "A pair potential gives C12 = C44, which no metal has."

    def make(self) -> Any:
        from ase.calculators.morse import MorsePotential

        return MorsePotential(epsilon=self.depth_eV, r0=2.866, rho0=3.894, rcut1=2.5, rcut2=3.0)

    @classmethod
    def methods_text(cls, methods: list[dict[str, Any]]) -> str:
        return f"Energies and forces came from a Morse potential {MORSE_PAPER}."
