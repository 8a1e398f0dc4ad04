"""Copy a chosen set of skills into another harness's folder, such as .opencode or .claude.

It keeps checksums of the files that it wrote, and changes or removes no others, nor one since edited.
"""

import argparse
import hashlib
import json
import sys
from contextlib import suppress
from pathlib import Path

from atomatic_wf.agent.skill_files import choose_skills, shipped_skills
from atomatic_wf.errors import AtomaticError, InputError

RECORD = ".atomatic-skills.json"


def install(names: list[str], harness: Path) -> None:
    """Make the harness hold exactly these of the shipped skills, beside any of its own."""
    target = harness / "skills"
    record = target / RECORD
    written = json.loads(record.read_text()) if record.exists() else {}
    ours = {name for name, checksum in written.items() if _is_unchanged(target, name, checksum)}
    wanted = _shipped_files(names)
    for name in wanted.keys() - ours:
        if (target / name).exists() or (target / name).is_symlink():
            raise InputError(
                f"{target / name} is not this script's, or has been edited. Nothing was changed."
            )

    for name in ours - wanted.keys():
        (target / name).unlink()
        with suppress(OSError):  # it holds someone else's files
            (target / name).parent.rmdir()
    for name, content in wanted.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
    if wanted:
        record.write_text(
            json.dumps({name: _checksum(content) for name, content in wanted.items()}, indent=1)
        )
    else:
        record.unlink(missing_ok=True)


def _shipped_files(names: list[str]) -> dict[str, bytes]:
    source, files = shipped_skills(), {}
    for name in names:
        for path in (source / name).rglob("*"):
            if path.is_file():
                files[str(path.relative_to(source))] = path.read_bytes()
    return files


def _is_unchanged(target: Path, name: str, checksum: str) -> bool:
    path = target / name
    is_inside = path.resolve().is_relative_to(target.resolve())
    return is_inside and path.is_file() and _checksum(path.read_bytes()) == checksum


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def main() -> None:
    """Install the skills that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness", type=Path, help="the harness's folder; the skills go into its skills/")
    parser.add_argument(
        "skills", nargs="+", help=f"all, none, or some of: {', '.join(choose_skills(['all']))}"
    )
    args = parser.parse_args()
    names = choose_skills(args.skills)
    install(names, args.harness)
    print(f"{args.harness / 'skills'} has from atomatic: {', '.join(names) or 'no skills'}")


if __name__ == "__main__":
    try:
        main()
    except (AtomaticError, OSError, ValueError) as error:
        sys.exit(str(error))
