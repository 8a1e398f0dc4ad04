"""Which release a pw.x is, and what that release cannot do."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from atomatic_wf.calculators.espresso.installation import (
    IN_EXECUTOR,
    PACKAGED_VERSION,
    Program,
    run_environment,
)
from atomatic_wf.config import cache_folder
from atomatic_wf.engine.slurm.profiles import Profile, active_profile
from atomatic_wf.errors import InputError

BANNER = re.compile(r"Program PWSCF\s+v\.(\S+)")
_OLDEST = (6, 5)  # whose results file and disk_io are those that we use
_HUBBARD_CARD = (7, 1)
# The first release that has it, and the first that has it no more.
_DIAGONALIZATIONS = {"ppcg": ((6, 5), (7, 5)), "rmm-davidson": ((7, 0), (99,)), "rmm-paro": ((7, 0), (99,))}


def known_version(program: Program) -> str | None:
    """Return the version of this pw.x, or None where only a job in the queue can tell."""
    if program.origin == "cache":
        return PACKAGED_VERSION
    profile = active_profile()
    if profile is None:
        return _ask_here(tuple(program.argv(1)), tuple(run_environment(program).items()), _stamps(program))
    note = _note(program, profile)
    return profile.version_of(IN_EXECUTOR) or (note.exists() and note.read_text()) or None


def find_version(program: Program) -> str:
    """Return the version of this pw.x. On a cluster this waits for a short job, once for each command."""
    from atomatic_wf.engine.slurm.errand import output_on_node

    version = known_version(program)
    if version:
        return version
    profile = active_profile()
    assert profile is not None
    note = _note(program, profile)
    note.parent.mkdir(parents=True, exist_ok=True)
    with note.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not note.read_text():
            settings = [f"{name}={value}" for name, value in run_environment(program).items()]
            output = output_on_node(profile, ["env", *settings, *program.argv(1)], BANNER)
            file.write(_version_in(output, program.argv(1)))
    return note.read_text()


def forget_version(program: Program) -> None:
    """Drop the noted version of a cluster's pw.x, which has turned out to be another."""
    profile = active_profile()
    if profile:
        _note(program, profile).unlink(missing_ok=True)


def lacks_hubbard_card(version: str) -> bool:
    """Tell whether this version of pw.x would pass over a HUBBARD card in silence."""
    return _numbers(version) < _HUBBARD_CARD


def check_can_do(version: str, parameters: dict[str, Any], has_hubbard_U: bool) -> None:
    """Raise InputError if this version of pw.x is too old, or lacks something that is asked of it."""
    way_out = f"Use another pw.x, such as atomatic's own {PACKAGED_VERSION}"
    if _numbers(version) < _OLDEST:
        raise InputError(f"pw.x {version} is too old. {way_out}.")
    if has_hubbard_U and lacks_hubbard_card(version):
        raise InputError(
            f"pw.x {version} would ignore hubbard_U_eV, which needs 7.1 or later. {way_out}, or give "
            "hubbard_U_eV: none."
        )
    chosen = parameters.get("diagonalization", "")
    first, gone = _DIAGONALIZATIONS.get(chosen, (_OLDEST, (99,)))
    if not first <= _numbers(version) < gone:
        raise InputError(f"pw.x {version} has no diagonalization {chosen}. Use david, cg or paro.")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def _stamps(program: Program) -> tuple[int, ...]:
    """Return when the command's files last changed, such as the program and a container's image."""
    paths = [shutil.which(word) or word for word in program.command]
    return tuple(os.stat(path).st_ctime_ns for path in paths if os.path.isfile(path))  # noqa: PTH113, PTH116


def _note(program: Program, profile: Profile) -> Path:
    place = [program.command, _stamps(program), profile.setup, profile.partition, profile.options]
    return cache_folder() / "versions" / hashlib.sha256(repr(place).encode()).hexdigest()[:20]


@cache
def _ask_here(argv: tuple[str, ...], settings: tuple[tuple[str, str], ...], stamps: tuple[int, ...]) -> str:
    """Start the whole command and read its version, since a wrapper may be all that can start pw.x."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            ran = subprocess.run(
                argv,
                cwd=folder,
                env=os.environ | dict(settings),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=120,
            )
        except subprocess.TimeoutExpired:
            return _version_in("It gave no answer within two minutes.", argv)
        except OSError as error:
            return _version_in(f"{error.strerror}.", argv)
    return _version_in(ran.stdout + ran.stderr, argv)


def _version_in(output: str, argv: tuple[str, ...] | list[str]) -> str:
    banner = BANNER.search(output)
    if banner:
        return banner[1]
    raise InputError(
        f"{' '.join(argv)} did not start as pw.x: {output.strip()[-300:]} "
        "Correct the pw.x command in the configuration, or remove it to use atomatic's own copy."
    )
