"""Optional parts: a calculator that needs one lists it among its bases."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dynamics import Dynamics
from atomatic_wf.structures.core.value import Structure

FindFile = Callable[[str], bytes | None]  # it gives None for a missing file


class ReadsFiles(Calculator):
    """Its settings name files of the user's, such as a potential, which the flow's record must keep."""

    @abstractmethod
    def with_files(self, read: FindFile) -> Self:
        """Return it with what it needs of the files that its settings name. `read` finds one by its name."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """Return, by name, the files that its calculations read."""

    @abstractmethod
    def restore_files(self, stored_file: FindFile) -> None:
        """Get those back for settings that were stored. `stored_file` finds a flow's file by its SHA-256."""


class HasUsualSettings(Calculator):
    """It has a field `dispersion` or `hubbard_U_eV`, which the planner fills in as a material calls for."""

    @abstractmethod
    def open_settings(self) -> set[str]:
        """Return those of the two names that the planner may fill in if the user gave no value."""


class ShiftsReferences(Calculator):
    """It has corrections that bring the energies of pure elements onto the scale of their compounds."""

    shift_source: ClassVar[str]  # it ends the phrase "shifted by …"

    @abstractmethod
    def reference_shifts(self, compound: Structure) -> dict[str, float]:
        """Return, by element, the eV to add to its energy per atom for this compound."""


class RunsOwnDynamics(Calculator):
    """Its program integrates the motion itself, where others leave that to ASE."""

    thermostat: ClassVar[str]  # what holds the temperature and pressure, for the report

    def own_dynamics(self, cell: Structure, goal: Dynamics) -> Dynamics:
        """Return the goal as this program must be asked for it in that cell."""
        return goal


class StartsProgram(Calculator):
    """It starts a program for which an executor may give `PROGRAM_command` and `PROGRAM_version`."""

    program: ClassVar[str]  # the PROGRAM of those keys


def with_files(calculator: Calculator, read: FindFile) -> Calculator:
    """Return any calculator with the files that its settings name, if there are some."""
    return calculator.with_files(read) if isinstance(calculator, ReadsFiles) else calculator


def files_of(calculator: Calculator) -> dict[str, bytes]:
    """Return, by name, the files that any calculator's calculations read."""
    return calculator.files() if isinstance(calculator, ReadsFiles) else {}


def restore_files(calculator: Calculator, stored_file: FindFile) -> None:
    """Get any calculator's files back from the record of a flow."""
    if isinstance(calculator, ReadsFiles):
        calculator.restore_files(stored_file)


def open_settings(calculator: Calculator) -> set[str]:
    """Return the names of any calculator's settings that the planner may fill in."""
    return calculator.open_settings() if isinstance(calculator, HasUsualSettings) else set()
