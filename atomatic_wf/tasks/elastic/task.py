from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.structures.reduction import reduce_cell
from atomatic_wf.structures.symmetry import free_parameters, operations
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Output, Request, Workload, calculate, relaxation_goal
from atomatic_wf.tasks.elastic import tensor as algebra
from atomatic_wf.tasks.elastic.internal_strain import StrainModes
from atomatic_wf.tasks.elastic.stresses import Straining
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures.crystal import BulkTask, Crystal, prepare_crystal
from atomatic_wf.tasks.procedures.voigt import rotate_stress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MESH_TOLERANCE = 0.03  # of the largest constant


class Elastic(BulkTask):
    """Elastic tensor in the IEEE frame, with Voigt, Reuss and Hill moduli and stability."""

    strain: float | None = Field(None, ge=1e-4, le=0.05, description="Default: 0.002 to 0.01, by calculator")
    relax_ions: bool = Field(True, description="false gives clamped-ion constants")
    use_symmetry: bool = Field(True, description="false applies all twelve strains")

    has_plot: ClassVar[bool] = True
    headline: ClassVar[tuple[str, ...]] = (
        "bulk_modulus_GPa",
        "shear_modulus_GPa",
        "youngs_modulus_GPa",
        "poisson_ratio",
        "stable",
    )

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = reduce_cell(structure).primitive
        symmetry = operations(primitive)
        patterns = algebra.strain_patterns(symmetry.cartesian if self.use_symmetry else np.eye(3)[None])
        modes = StrainModes(primitive, symmetry)
        predicted = self.relax_ions and calculator.surveys and modes.probe(patterns) is not None
        n_steps = min(2 * len(primitive), 20) if self.relax_ions and modes.exist and not predicted else 1
        kept = [algebra.operations_kept(symmetry.cartesian, pattern) for pattern in patterns]
        seconds = 2 * n_steps * sum(calculator.core_seconds(primitive, count) for count in kept)
        count = 2 * len(patterns) + predicted
        # Surely a metal if even a small gap would not be believed; then a second, denser mesh follows.
        if calculator.feels_fermi_surface(primitive, 0.1):
            return Workload(2 * count + 1, 4 * seconds)
        return Workload(count, seconds)

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        crystal = yield from prepare_crystal(material)
        material, calculator = crystal.material, crystal.material.calculator
        previous = None
        for method in calculator.elastic_methods(crystal.primitive, material.gap):
            output = yield from self._measure(crystal, method)
            tensor = output["elastic_tensor_GPa"]
            if previous is not None:
                output["mesh_error_GPa"] = np.abs(tensor - previous).max()
                if output["mesh_error_GPa"] <= _MESH_TOLERANCE * np.abs(tensor).max():
                    break
            previous = tensor
        if calculator.feels_fermi_surface(crystal.primitive, material.gap):
            material = material.warned(*_mesh_warnings(output))
        return material.warned(*_warnings(output)), output

    def _measure(self, crystal: Crystal, method: Method) -> Calculating[Output]:
        material, calculator = crystal.material, crystal.material.calculator
        structure, stress = yield from self._unstrained(crystal, method)

        symmetry = operations(structure)
        rotations = symmetry.cartesian if self.use_symmetry else np.eye(3)[None]
        size = self.strain or calculator.strain(material.gap)
        strains = size * np.array(algebra.strain_patterns(rotations))
        straining = Straining(structure, symmetry, strains, calculator, method)
        plus, minus = yield from (straining.relaxed() if self.relax_ions else straining.clamped())

        linear, quadratic = (plus - minus) / 2, (plus + minus) / 2 - stress
        tensor = algebra.fit_tensor(rotations, strains, linear)
        pressure = material.context.pressure_GPa
        return {
            "elastic_tensor_GPa": tensor,
            "constants_GPa": algebra.independent_constants(symmetry.cartesian, tensor),
            **algebra.moduli(tensor),
            "stable": algebra.softest_mode(tensor) > 0,
            "n_strains": 2 * len(strains),
            "strain": size,
            "ions": "relaxed" if self.relax_ions else "clamped",
            "rotation": crystal.reduction.rotation,
            "pressure_GPa": pressure,
            "residual_stress_GPa": np.abs(stress + pressure * np.array([1, 1, 1, 0, 0, 0])).max(),
            "fit_residual_GPa": np.abs(strains @ tensor - linear).max() / size,
            # The quadratic term cancels. The cubic one does not, and stands to it as it does to the linear.
            "nonlinear_error_GPa": np.abs(quadratic).max() ** 2 / max(np.abs(linear).max(), 1e-12) / size,
            "method": method,
        }

    def _unstrained(self, crystal: Crystal, method: Method) -> Calculating[tuple[Structure, np.ndarray]]:
        if reference := crystal.reference(method):
            return crystal.primitive, rotate_stress(reference["stress_GPa"], crystal.reduction.rotation)
        move = "ions" if self.relax_ions and free_parameters(crystal.primitive)[1] else "nothing"
        goal = relaxation_goal(crystal.material.calculator, move)
        outcome = yield from calculate(Request("unstrained", crystal.primitive, method, goal))
        return outcome.structure, outcome.stress

    @classmethod
    def summary(cls, output: Output) -> Output:
        constants = {f"{name}_GPa": value for name, value in sorted(output["constants_GPa"].items())}
        pressure = {"pressure_GPa": output["pressure_GPa"]} if output["pressure_GPa"] else {}
        return constants | super().summary(output) | pressure

    @classmethod
    def plot(cls, figure: "Figure", output: Output) -> None:
        from atomatic_wf.tasks.elastic.plot import plot_elastic

        plot_elastic(figure, output)


def _mesh_warnings(output: Output) -> list[str]:
    if "mesh_error_GPa" not in output:
        return [
            "A metal's elastic constants can be 30 % off on too coarse a k-mesh, and this one was not "
            "checked. The balanced protocol, with no mesh given, checks it."
        ]
    if output["mesh_error_GPa"] <= _MESH_TOLERANCE * np.abs(output["elastic_tensor_GPa"]).max():
        return []
    return [
        f"The constants still moved by {output['mesh_error_GPa']:.1f} GPa between the two densest k-meshes. "
        "Give a smaller kspacing_per_A."
    ]


def _warnings(output: Output) -> list[str]:
    tensor = output["elastic_tensor_GPa"]
    largest, softest = np.abs(tensor).max(), algebra.softest_mode(tensor)
    nonlinear, misfit, residual = (
        output[f"{key}_GPa"] for key in ("nonlinear_error", "fit_residual", "residual_stress")
    )
    checks = {
        f"The crystal is mechanically unstable (lowest eigenvalue {softest:.1f} GPa), so the "
        "averaged moduli have no meaning.": softest <= 0,
        f"Stability is uncertain: the lowest eigenvalue, {softest:.2g} GPa, is within the error.": (
            abs(softest) < 2 * (nonlinear + misfit)
        ),
        # Constants move by about five times a stress, so this keeps them within 1 %.
        f"The cell is under a residual stress of {residual:.2f} GPa, which shifts the constants. "
        "Relax it first, or converge the settings.": residual
        > max(0.002 * output["bulk_modulus_voigt_GPa"], 0.02),
        f"The response is not linear (error about {nonlinear:.1f} GPa). Use a smaller strain.": (
            nonlinear > 0.005 * largest
        ),
        f"The stresses miss a symmetric tensor by {misfit:.1f} GPa: noise, or a stressed cell.": (
            misfit > 0.01 * largest
        ),
        "These are clamped-ion constants, on request; relaxed ions make most crystals softer.": (
            output["ions"] == "clamped"
        ),
    }
    return [warning for warning, applies in checks.items() if applies]
