"""Where a workflow's materials come from: formulas, files, inline atoms and stored jobs."""

import glob
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_RESULTS
from atomatic_wf.paths import user_path, with_home
from atomatic_wf.workflow.documents.validation import check_count
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.structure_source import StructureSource


@dataclass(frozen=True)
class Source:
    material: Material
    notes: tuple[str, ...] = ()
    file: str | None = None
    sha256: str | None = None
    job_id: str | None = None
    task: str = ""  # that job's
    output: dict[str, Any] = field(default_factory=dict)
    calculator_note: str | None = None
    calculator_is_default: bool = False
    usual_order: str | None = None  # the magnetic order that it was given by default


@dataclass
class Sources:
    folder: Path
    find_job: Callable[[str], Source]
    allow_file: Callable[[Path], bool] | None = None
    files: dict[str, bytes] = field(default_factory=dict)  # as read, for the flow's record

    def matches(self, task: StructureSource) -> Iterator[StructureSource]:
        """One task for each file that a glob finds. One that finds none is left to fail as a missing file."""
        names: list[str] = []
        if (
            task.file
            and glob.has_magic(task.file)
            and "\0" not in task.file
            and not user_path(self._path(task.file)).exists()
        ):
            pattern = str(with_home(task.file)) if task.file.startswith("~") else task.file
            self._check_allowed(pattern)
            found = glob.iglob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207
            names = sorted(islice((name for name in found if self._path(name).is_file()), MAX_RESULTS + 1))
            check_count(len(names))
        yield from [task.model_copy(update={"file": name}) for name in names] or [task]

    def load(self, task: StructureSource) -> Source:
        if task.job is not None:
            return self.find_job(task.job)
        name = self._fetch(task) if task.is_from_database else task.file
        content = None if name is None else self._read(name)
        imported = task.load(content)
        imported.notes[:0] = [f"Fetched from {name}."] * task.is_from_database
        sha256 = None if content is None else hashlib.sha256(content).hexdigest()
        material = Material(imported.structure, warnings=tuple(imported.warnings))
        return Source(material, tuple(imported.notes), name, sha256)

    def _fetch(self, task: StructureSource) -> str:
        """Returns the address, under which the reply is kept."""
        from atomatic_wf.structures.io.databases import fetch_entry, fetch_formula

        if task.entry:
            address, content = fetch_entry(task.entry, task.database)
        else:
            address, content = fetch_formula(str(task.formula), str(task.database))
        self.files.setdefault(address, content)
        return address

    def read_if_there(self, name: str) -> bytes | None:
        self._check_allowed(name)
        return self._read(name) if self._path(name).is_file() else None

    def _path(self, name: str) -> Path:
        return self.folder / with_home(name)

    def _check_allowed(self, name: str) -> None:
        path = user_path(self._path(name))
        if self.allow_file and not self.allow_file(path.resolve()):
            raise InputError(f"The file {name} is outside the working folder and was not named by the user.")

    def _read(self, name: str) -> bytes:
        from atomatic_wf.structures.io.read import load_bytes

        if name not in self.files:
            self._check_allowed(name)
            self.files[name] = load_bytes(self._path(name))
        return self.files[name]


def inline_atoms(value: Any, warn: Callable[[str], None]) -> Any:
    """The document with each ase.Atoms in its stored form."""
    if isinstance(value, dict):
        return {key: inline_atoms(item, warn) for key, item in value.items()}
    if isinstance(value, list):
        return [inline_atoms(item, warn) for item in value]
    if hasattr(value, "get_atomic_numbers"):
        from atomatic_wf.structures.core.ase_atoms import from_atoms

        return from_atoms(value, warn).to_dict()
    return value
