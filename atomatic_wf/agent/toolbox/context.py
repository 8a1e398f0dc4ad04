"""What the tools work within: the project, the limits, and the user who approves and is kept informed."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.agent.toolbox import submission
from atomatic_wf.agent.toolbox.file_access import FileAccess
from atomatic_wf.agent.toolbox.reports import UNDER_WAY
from atomatic_wf.api.flows import Flow
from atomatic_wf.api.project import Project
from atomatic_wf.errors import AtomaticError, InputError

if TYPE_CHECKING:
    from atomatic_wf.workflow.planning.plan import Plan


def refuse_approval(reason: str, plan: str) -> None:
    """Stand in for the user where nobody can be asked, as behind the MCP server."""
    raise InputError(
        f"{reason}\n{plan}\nNothing was submitted. Save the document and run `atomatic submit`, "
        "or raise approval_core_hours or approval_disk_GB under [agent] in the configuration file."
    )


@dataclass
class ToolContext:
    """All that a tool knows besides its arguments. A model can set none of it."""

    project: Project
    settings: AgentSettings
    folder: Path = field(default_factory=Path.cwd)
    named_paths: frozenset[str] = frozenset()
    origin: dict[str, Any] = field(default_factory=dict)
    replay_scope: str = ""
    other_core_hours: float = 0  # all of a request's flows count, so that splitting a study gains nothing
    must_wait: bool = False
    executor: str | None = None
    dry_run: bool = False
    dry_plans: "list[Plan]" = field(default_factory=list)
    approve: Callable[[str, str], None] = refuse_approval
    progress: Callable[[str], None] = lambda line: None
    stop: threading.Event = field(default_factory=threading.Event)

    def plan(self, document: dict[str, Any] | str) -> "Plan":
        """Plan a model's document under the rules for files and coordinates."""
        parsed = submission.parse_document(document)
        plan = self.project.plan(parsed, folder=self.folder, allow_file=self._files.may_read)
        submission.refuse_coordinates(plan)
        submission.refuse_clean_hosts(plan)
        return plan

    def is_stored(self, word: str) -> bool:
        """Tell whether the word is the ID of a job or flow of the project."""
        try:
            self.project.get(word)
        except AtomaticError:
            return False
        return True

    @property
    def _files(self) -> FileAccess:
        return FileAccess(self.folder, self.project.path, self.named_paths)

    def _get_approval(
        self, core_hours: float | None, disk_GB: float, executor: str | None, lines: list[str]
    ) -> None:
        total = None if core_hours is None else core_hours + self.other_core_hours
        reason = submission.reason_for_approval(total, disk_GB, self.settings, executor)
        if reason:
            cost = [] if core_hours is None else [f"roughly {core_hours:.3g} core-hours"]
            self.approve(reason, "\n".join(f"  {line}" for line in [*lines, *cost]))

    def _allowance(self, core_hours: float) -> float:
        """Return what a flow may cost: what needs no approval, or else what the user has just approved."""
        return max(core_hours, self.settings.approval_core_hours - self.other_core_hours)

    def _to_change(self, id: str) -> Flow:
        if self.dry_run:
            raise InputError("A dry run starts and stops no flow.")
        return self.project.flow(id)

    def _await(self, flow: Flow) -> Flow:
        deadline = math.inf if self.must_wait else time.monotonic() + self.settings.wait_s
        last_line = ""
        # In slices, because Ctrl-C cannot reach the thread that runs a tool.
        while time.monotonic() < deadline and not self.stop.is_set():
            flow = flow.wait(timeout=max(0, min(deadline - time.monotonic(), 2)))
            if flow.state not in UNDER_WAY:
                break
            states = Counter(result.state for result in flow.results)
            line = f"{flow.id}: {states['finished']} of {states.total()} steps finished"
            if line != last_line:
                self.progress(line)
                last_line = line
        return flow
