"""The budgets of cores and memory, and the slots through which a project's flows on one host share them."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from atomatic_wf.config import config_path, read_config
from atomatic_wf.errors import InputError
from atomatic_wf.store import Store, locks

_MOST_CORES = 512  # each slot is an open file


def core_budget() -> int:
    """Return $ATOMATIC_CORES, else the configured `cores`, else the physical cores that we may use."""
    text = os.environ.get("ATOMATIC_CORES", "").strip()
    if text:
        return _checked(int(text) if text.isdecimal() else text, "$ATOMATIC_CORES")
    cores = read_config().get("cores")
    if cores is not None:
        return _checked(cores, f"{config_path()}: 'cores'")
    return max(1, min(_physical_cores(), *_cgroup_quotas(), _MOST_CORES))


def _checked(cores: object, where: str) -> int:
    if type(cores) is not int or not 1 <= cores <= _MOST_CORES:
        raise InputError(f"{where} must be a whole number from 1 to {_MOST_CORES}, not {cores!r}.")
    return cores


def _physical_cores() -> int:
    if not hasattr(os, "sched_getaffinity"):
        import psutil

        return psutil.cpu_count(logical=False) or 1
    allowed = os.sched_getaffinity(0)
    try:
        topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        return len({Path(topology.format(cpu)).read_text() for cpu in allowed})
    except OSError:
        return len(allowed)


def memory_budget_MB() -> float:
    """Return the configured `memory_GB`, else nine tenths of what the machine or its cgroups allow."""
    given = read_config().get("memory_GB")
    if given is not None:
        if type(given) not in (int, float) or not given > 0:
            raise InputError(f"{config_path()}: 'memory_GB' must be a number above 0, not {given!r}.")
        return 1000.0 * given
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [limit for (limit,) in _cgroup_limits("memory", ["max"], ["limit_in_bytes"])]
    return 0.9 * min([physical, *limits]) / 1e6


def _cgroup_quotas(*places: Path) -> list[int]:
    limits = _cgroup_limits("cpu", ["max"], ["cfs_quota_us", "cfs_period_us"], *places)
    return [quota // period for quota, period in limits if quota > 0]


def _cgroup_limits(
    controller: str,
    names: list[str],
    names_in_version_1: list[str],
    root: Path = Path("/sys/fs/cgroup"),
    membership: Path = Path("/proc/self/cgroup"),
) -> list[list[int]]:
    """Return the limits of this process's control groups and their ancestors, as a container sets them."""
    groups = [Path()]
    with suppress(OSError):
        groups += [Path(line.split(":", 2)[-1].lstrip("/")) for line in membership.read_text().splitlines()]
    limits = []
    with_ancestors = set(groups)
    for group in groups:
        with_ancestors.update(group.parents)
    for group in with_ancestors:
        for folder, files in ((root / group, names), (root / controller / group, names_in_version_1)):
            with suppress(OSError, ValueError):  # "max" is no limit
                text = " ".join((folder / f"{controller}.{name}").read_text() for name in files)
                limits.append([int(word) for word in text.split()])
    return limits


class Slots:
    """One lock file for each core and its share of memory. Its time says when a one-core job took it."""

    def __init__(self, store: Store, budget: int) -> None:
        folder = store.root / "cores" / socket.gethostname()
        self.budget = budget
        self._files = [locks.open_lock(folder / str(number)) for number in range(budget)]
        self._turn = locks.open_lock(folder / f"turn-{budget}")  # a smaller budget must not hold up a larger
        self._held: set[int] = set()
        self.spare: list[int] = []  # held, and not given to a job yet

    def collect(self, wanted: int) -> int:
        """Take free slots until `wanted` are spare, and say how many are."""
        if len(self.spare) < wanted and len(self._held) < self.budget and locks.try_lock(self._turn):
            for slot in self._files:
                if len(self.spare) < wanted and slot not in self._held and locks.try_lock(slot):
                    self._held.add(slot)
                    self.spare.append(slot)
        return len(self.spare)

    def grant(self, cores: int, may_pass_soon: bool) -> list[int]:
        """Hand that many spare slots to a job, and mark for other flows whether it may end soon."""
        granted = [self.spare.pop() for _ in range(cores)]
        for slot in granted:
            with suppress(OSError):
                os.utime(slot, None if may_pass_soon else (0, 0))
        return granted

    def release(self, slots: list[int]) -> None:
        """Give these slots back, for any flow to take."""
        for slot in slots:
            locks.unlock(slot)
            self._held.remove(slot)

    def end_turn(self, is_waiting: bool) -> None:
        """Give back the spare slots. A flow that waits with none keeps the turn, and so gets the next."""
        self.release(self.spare)
        self.spare = []
        if self._held or not is_waiting:
            locks.unlock(self._turn)

    def recently_taken(self, seconds: float) -> int:
        """Count the slots that are busy with one-core jobs that began a moment ago, in any flow."""
        since = time.time() - seconds
        return sum(os.fstat(slot).st_mtime > since for slot in self._files if slot not in self.spare)
