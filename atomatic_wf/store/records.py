"""The two kinds of record: what a flow was asked to do, and what one job did."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from atomatic_wf.errors import StoreError
from atomatic_wf.store.ids import JOB_ID
from atomatic_wf.store.layout import ProjectFolder
from atomatic_wf.store.sealed import FORMAT_VERSION, DamagedRecordError, seal, unseal
from atomatic_wf.store.values import defuse, from_json, to_json

_PYIRON_TYPE = "<class 'atomatic_wf.store.pyiron_job.AtomaticJob'>"
_OUTPUT_COPY = "output_json"  # one text is read thirty times sooner than the datasets that it repeats
_FEW_MEMBERS, _LONGEST_COPY = 4, 16_000

_TEXT_OR_NONE = (str, type(None))
NUMBER = (int, float)
_HEADER_TYPES: dict[str, dict[str, Any]] = {
    "flow": {"id": str, "name": str, "created": str, "executor": _TEXT_OR_NONE, "reuse": bool},
    "job": {
        **dict.fromkeys(["id", "flow_id", "uuid", "name", "started", "completed_at"], str),
        **dict.fromkeys(["reuse_key", "reused_from"], _TEXT_OR_NONE),
        **dict.fromkeys(["seconds", "core_seconds"], NUMBER),
        **{
            "index": int,
            "tolerant": bool,
            "metadata": dict,
            "versions": dict,
            "parents": list,
            "parts": list,
        },
    },
}


def flow_content(header: dict[str, Any], info: dict, files: dict[str, bytes], plan: list[dict]) -> bytes:
    """Return the bytes of a flow's sealed record."""
    from atomatic_wf.store.hdf import Json, build_image

    members = {"record": Json(header), "info": Json(info), "files": dict(files), "plan": Json(plan)}
    return seal("flow", build_image(members))


def job_content(
    name: str,
    header: dict[str, Any],
    parts: dict[str, Any],
    response: dict[str, Any],
    as_json: Collection[str] = (),
) -> bytes:
    """Return the bytes of a job's sealed record. `parts` holds `output`, and perhaps `input` and `files`."""
    from atomatic_wf.store.hdf import Group, Json, build_image

    def marked(value: Any) -> Any:
        if type(value) is not dict:
            return value
        return {key: Json(item) if key in as_json else marked(item) for key, item in value.items()}

    output = parts["output"]
    if type(output) is dict and len(output) > _FEW_MEMBERS:
        text = to_json(output)
        if len(text) < _LONGEST_COPY:
            parts = parts | {_OUTPUT_COPY: text}
    part_names = [*parts, "response"] if response else list(parts)
    members = {
        "TYPE": _PYIRON_TYPE,
        "VERSION": str(FORMAT_VERSION),
        "status": "finished",
        "record": Json(header | {"parts": part_names}),
        **(marked(parts) if as_json else parts),
        **({"response": Json(response)} if response else {}),
    }
    return seal("job", build_image({name: Group(members)}))


class _Record:
    """A file's bytes, checked at once and decoded on demand. Nothing here imports what a record names."""

    def __init__(
        self, store: ProjectFolder, path: Path, kind: str, content: bytes | None, group: str
    ) -> None:
        self.store, self.path, self._group = store, path, group
        try:
            content = path.read_bytes() if content is None else content
        except FileNotFoundError:
            raise
        except OSError as error:
            raise StoreError(f"{path} cannot be read: {error.strerror}.") from error
        self._image = unseal(kind, content, path)
        self.header: dict[str, Any] = self._read("record")
        fields = _HEADER_TYPES[kind].items()
        if not isinstance(self.header, dict) or not all(
            isinstance(self.header.get(k, ...), t) for k, t in fields
        ):
            raise DamagedRecordError(f"{path} is damaged: its header is not that of a {kind} record.")

    def _read(self, name: str) -> Any:
        from atomatic_wf.store.hdf import read_member

        try:
            return read_member(self._image, self._group + name)
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError, MemoryError) as error:
            raise DamagedRecordError(f"{self.path} is damaged: '{name}' cannot be read: {error}") from error


class FlowRecord(_Record):
    """What a flow was asked to do: its plan, its document and the files that it read."""

    def __init__(self, store: ProjectFolder, path: Path, content: bytes | None = None) -> None:
        super().__init__(store, path, "flow", content, "")
        self.id: str = self.header["id"]
        self.name: str = self.header["name"]
        self.created: str = self.header["created"]
        self.executor: str | None = self.header["executor"]
        self.reuse: bool = self.header["reuse"]

    @cached_property
    def imported(self) -> bool:
        """Tell whether it came from an archive."""
        return self.store.is_imported(self.id)

    @cached_property
    def info(self) -> dict[str, Any]:
        """Return what its submitter stored with it, such as the document and the planned steps."""
        return defuse(self._read("info")) if self.imported else self._read("info")

    @cached_property
    def named_by_steps(self) -> dict[str, list[str]]:
        """Return the distinct formulas and calculators of its planned steps, for listings."""
        steps = self.info.get("steps", [])
        named = {}
        for key in ("formula", "calculator"):
            named[key] = list(dict.fromkeys(str(step[key]) for step in steps if step.get(key)))
        return named

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Return the bytes of the user's files that it was planned from, by name."""
        return self._read("files")

    def plan(self) -> list[dict[str, Any]]:
        """Return the jobs as they were submitted, in the form that `engine.plans` gives them."""
        return self._read("plan")

    def check(self) -> None:
        """Raise unless every part can be read."""
        if not isinstance(self.info, dict) or not all(
            isinstance(data, bytes) for data in self.files.values()
        ):
            raise DamagedRecordError(f"{self.path} is damaged: a part is of the wrong kind.")

    def rewritten(self) -> bytes:
        """Return a file with the same values, and nothing else."""
        self.check()
        return flow_content(self.header, self._read("info"), self.files, self.plan())


class JobRecord(_Record):
    """What one job was given and what it gave, with its cost and its links to other jobs."""

    def __init__(self, store: ProjectFolder, path: Path, content: bytes | None = None) -> None:
        super().__init__(store, path, "job", content, f"{path.stem}/")
        self.id: str = self.header["id"]
        self.flow_id: str = self.header["flow_id"]
        self.uuid: str = self.header["uuid"]
        self.index: int = self.header["index"]
        self.name: str = self.header["name"]
        self.parents: list[str] = self.header["parents"]
        self.reuse_key: str | None = self.header["reuse_key"]
        self.reused_from: str | None = self.header["reused_from"]
        self.versions: dict[str, str] = self.header["versions"]
        self.started: str = self.header["started"]
        self.seconds: float = self.header["seconds"]
        self.core_seconds: float = self.header["core_seconds"]

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Return the job's jobflow metadata."""
        return self._safe(self.header["metadata"])

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """Return the resolved arguments, by the function's names for them."""
        return self._safe(self._optional("input"))

    @cached_property
    def output(self) -> Any:
        """Return the value that the job returned, as plain data."""
        has_copy = _OUTPUT_COPY in self.header["parts"]
        return self._safe(from_json(self._read(_OUTPUT_COPY)) if has_copy else self._read("output"))

    @cached_property
    def files(self) -> dict[str, str]:
        """Return a program's raw input and output. A reused result has those of the job that computed it."""
        paths = self.store.job_paths(self.reused_from) if self.reused_from else []
        origin = JobRecord(self.store, paths[-1]) if paths else self
        return origin.own_files()

    def own_files(self) -> dict[str, str]:
        """Return the raw input and output that this very record holds."""
        return self._optional("files")

    @cached_property
    def response(self) -> dict[str, Any]:
        """Return what it asked of its flow: `new_jobs`, `stop_children`, `stop_jobflow` and `stored_data`."""
        return self._optional("response")

    def check(self) -> None:
        """Raise unless every part can be read."""
        links = [*self.parents, self.reused_from or self.id]
        is_sound = all(isinstance(link, str) and JOB_ID.fullmatch(link) for link in links)
        is_sound &= all(isinstance(self._optional(name), dict) for name in ("input", "response"))
        is_sound &= all(isinstance(text, str) for text in self._optional("files").values())
        self._read("output")
        if not is_sound:
            raise DamagedRecordError(f"{self.path} is damaged: a part is of the wrong kind.")

    def rewritten(self) -> bytes:
        """Return a file with the same values, and nothing else."""
        self.check()
        parts = {
            name: self._read(name) for name in ("output", "input", "files") if name in self.header["parts"]
        }
        return job_content(self.path.stem, self.header, parts, self.response)

    def copied(self, header: dict[str, Any]) -> bytes:
        """Return the file of a job that reuses this one. A copy is ten times as quick as writing it anew."""
        from atomatic_wf.store.hdf import Json, changed_image

        record = Json(header | {"parts": self.header["parts"]})
        return seal("job", changed_image(self._image, self.path.stem, header["id"], {"record": record}))

    def _optional(self, name: str) -> dict[str, Any]:
        return self._read(name) if name in self.header["parts"] else {}

    def _safe(self, value: Any) -> Any:
        return defuse(value) if self.store.is_imported(self.flow_id) else value
