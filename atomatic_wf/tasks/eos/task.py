from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field, model_validator

from atomatic_wf.calculators.base import GPA_PER_EV_A3, Calculator, Method, Outcome
from atomatic_wf.calculators.volume_search import guess_modulus, scaled, volume_step
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.reduction import reduce_cell
from atomatic_wf.structures.symmetry import free_parameters, operations
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Output, Request, Workload, calculate, relaxation_goal
from atomatic_wf.tasks.eos.fit import Fit, Form, fit_eos
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures.crystal import BulkTask, Crystal, prepare_crystal, relax_freely
from atomatic_wf.tasks.structure import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Eos(BulkTask):
    """Equation of state: volume and bulk modulus, with shape and ions relaxed at each volume."""

    form: Form = Field("birch_murnaghan", description="The fitted function")
    n_volumes: int = Field(7, ge=5, le=101, description="Two more add one at each end")
    volume_step: float | None = Field(
        None, ge=0.001, le=0.1, description="Default: 0.02 of the volume; EMT 0.01"
    )
    relax_shape: bool = Field(True, description="false only scales the cell, which is too stiff unless cubic")

    has_plot: ClassVar[bool] = True
    headline: ClassVar[tuple[str, ...]] = (
        "lattice_A",
        "volume_per_atom_A3",
        "bulk_modulus_GPa",
        "bulk_modulus_derivative",
    )

    @model_validator(mode="after")
    def _check_range(self) -> "Eos":
        if self.n_volumes // 2 * (self.volume_step or Calculator.volume_step) > 0.5:
            raise ValueError("n_volumes and volume_step would change the volume by over 50 %. Lower one.")
        return self

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = reduce_cell(structure).primitive
        n_steps = min(2 * sum(free_parameters(primitive)) - 1, 20) if self.relax_shape else 1
        seconds = calculator.core_seconds(primitive, len(operations(primitive)))
        return Workload(self.n_volumes, self.n_volumes * n_steps * seconds)

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        crystal = yield from prepare_crystal(material)
        pressure = material.context.pressure_GPa
        given_volume = crystal.primitive.volume / len(crystal.primitive)
        if not crystal.material.context.cell_is_relaxed and self.relax_shape:
            crystal = yield from self._near_equilibrium(crystal)
        material, centre = crystal.material, crystal.primitive
        method = material.calculator.method(centre, material.gap)

        step = self._step(material)
        # With DFT a poor fit is more likely noise, which a narrower scan makes worse.
        may_narrow = self.relax_shape and not self.volume_step and not material.calculator.surveys
        for _ in range(8):
            points = yield [self._request(material, centre, method, ratio) for ratio in self._ratios(step)]
            volumes = np.array([point.structure.volume for point in points]) / len(centre)
            energies = np.array([point.energy for point in points]) / len(centre)
            fit = fit_eos(volumes, energies, self.form, pressure)
            is_kinked = _misses(fit, volumes, energies) if fit else material.context.cell_is_relaxed
            if may_narrow and is_kinked and free_parameters(centre) != (1, 0):
                step /= 4
                may_narrow = step > 0.002
                continue
            if fit is not None and volumes[1] <= fit.volume <= volumes[-2]:
                break
            too_small = points[len(points) // 2].pressure > pressure
            wanted = fit.volume if fit else volumes[-1] if too_small else volumes[0]
            centre = scaled(centre, round(wanted * len(centre) / centre.volume, 4))
        else:
            raise CalculationError(
                "The energy has no minimum near these volumes, so no fit is given. Relax first."
            )

        pressures = np.array([point.pressure for point in points])
        material = material.warned(*check_fit(fit, volumes, energies, pressures))
        if step < self._step(material):
            material = material.warned(
                "The shape or the ions give way near this volume, so the scan was narrowed to "
                f"±{self.n_volumes // 2 * step:.2%}. B and B′ hold only there."
            )
        if not self.relax_shape:
            material = material.warned(
                "The cell was only scaled, on request: B is too high if shape or ions are free."
            )
        if abs((scanned := centre.volume / len(centre)) / given_volume - 1) > 1e-3:
            material = material.warned(
                f"The minimum is far from the given {given_volume:.3f} Å³/atom, "
                f"so the scan was moved to {scanned:.3f}."
            )
        return material, self._output(fit, points, volumes, energies, pressures) | {"method": method}

    @classmethod
    def summary(cls, output: Output) -> Output:
        return super().summary(output) | (
            {"pressure_GPa": output["pressure_GPa"]} if output["pressure_GPa"] else {}
        )

    @classmethod
    def plot(cls, figure: "Figure", output: Output) -> None:
        from atomatic_wf.tasks.eos.plot import plot_eos

        plot_eos(figure, output)

    def _step(self, material: Material) -> float:
        return self.volume_step or material.calculator.volume_step

    def _ratios(self, step: float) -> list[float]:
        return [round(1 + (index - self.n_volumes // 2) * step, 9) for index in range(self.n_volumes)]

    def _request(self, material: Material, centre: Structure, method: Method, ratio: float) -> Request:
        in_cell, in_ions = free_parameters(centre) if self.relax_shape else (1, 0)
        goal = relaxation_goal(
            material.calculator, "shape" if in_cell > 1 else "ions" if in_ions else "nothing"
        )
        return Request(f"volume {ratio:g}", scaled(centre, ratio), method, goal)

    def _near_equilibrium(self, crystal: Crystal) -> Calculating[Crystal]:
        """The middle point alone tells whether a whole scan would be wasted here."""
        material, centre = crystal.material, crystal.primitive
        method = material.calculator.method(centre, material.gap)
        middle = yield from calculate(self._request(material, centre, method, 1.0))
        if abs(
            volume_step(middle.pressure, material.context.pressure_GPa, guess_modulus(centre))
        ) < self._step(material):
            return crystal
        return (yield from prepare_crystal((yield from relax_freely(material))))

    def _output(
        self,
        fit: Fit,
        points: list[Outcome],
        volumes: np.ndarray,
        energies: np.ndarray,
        pressures: np.ndarray,
    ) -> Output:
        nearest = np.abs(volumes - fit.volume).argmin()
        residuals = energies - fit.energies(volumes)
        return {
            "volume_per_atom_A3": fit.volume,
            "energy_per_atom_eV": fit.energy,
            "bulk_modulus_GPa": fit.modulus,
            "bulk_modulus_derivative": fit.derivative,
            "pressure_GPa": fit.pressure,
            "lattice_A": describe(scaled(points[nearest].structure, fit.volume / volumes[nearest]))[
                "lattice_A"
            ],
            "form": self.form,
            "shape": "relaxed" if self.relax_shape else "scaled",
            "fit_residual_eV": float(np.sqrt(np.mean(residuals**2))),
            "volumes_per_atom_A3": volumes,
            "energies_per_atom_eV": energies,
            "pressures_GPa": pressures,
            "residuals_eV": residuals,
        }


def _misses(fit: Fit, volumes: np.ndarray, energies: np.ndarray) -> float:
    """The root-mean-square residual if it is over 0.5 % of the scan's depth, else 0."""
    residual = float(np.sqrt(np.mean((energies - fit.energies(volumes)) ** 2)))
    depth = fit.modulus * np.ptp(volumes) ** 2 / (8 * fit.volume) / GPA_PER_EV_A3
    return residual if residual > 0.005 * depth else 0.0


def check_fit(fit: Fit, volumes: np.ndarray, energies: np.ndarray, pressures: np.ndarray) -> list[str]:
    warnings = []
    if residual := _misses(fit, volumes, energies):
        warnings.append(
            f"The fit misses the energies by {residual * 1e3:.2g} meV/atom: noise, or a change of phase or "
            "magnetism, lies within the scan."
        )
    ratio, offset = np.polyfit(fit.pressures(volumes) - fit.pressure, pressures - fit.pressure, 1)
    if abs(ratio - 1) > 0.3:
        raise CalculationError(
            f"The stress disagrees with dE/dV: it changes {ratio:.3g} times as fast as the energies say. "
            "The stress has other units or sign, or the energies are too noisy; no fit is given."
        )
    if abs(ratio - 1) > 0.05:
        warnings.append(
            f"The stresses give a bulk modulus {ratio - 1:+.0%} from the energies'. Converge the settings."
        )
    if abs(offset) > 0.005 * fit.modulus:
        warnings.append(
            f"The stress is {offset:+.2f} GPa off −dE/dV (Pulay stress), which moves a relaxed volume by "
            f"{offset / fit.modulus:+.1%}. The fit uses the energies; a higher cutoff closes the difference."
        )
    return warnings
