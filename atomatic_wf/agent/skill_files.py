"""Where the skills are. A `skills-active` folder, when present, replaces those that are shipped."""

import re
from pathlib import Path
from typing import NamedTuple

from atomatic_wf.errors import InputError, suggest

ACTIVE = "skills-active"


def shipped_skills() -> Path:
    """Return the folder of the skills that come with the package, in a wheel or in a checkout."""
    in_wheel = Path(__file__).parent / "skills"
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "agent" / "skills"


def active_skills() -> Path:
    """Return the first `skills-active` folder that exists, and else that of the shipped skills."""
    candidates = (Path.cwd() / ACTIVE, shipped_skills().with_name(ACTIVE))
    return next((folder for folder in candidates if folder.is_dir()), shipped_skills())


def skill_names(folder: Path) -> list[str]:
    """Return the names of the subfolders that hold a SKILL.md, sorted."""
    return sorted(path.parent.name for path in folder.glob("*/SKILL.md"))


def choose_skills(names: list[str]) -> list[str]:
    """Return the shipped skills with these names, or all or none of them for "all" or "none"."""
    shipped = skill_names(shipped_skills())
    if names in (["all"], ["none"]):
        return shipped if names == ["all"] else []
    for name in names:
        if name not in shipped:
            raise InputError(f"There is no skill '{name}'. {suggest(name, [*shipped, 'all', 'none'])}")
    return sorted(set(names))


class Skill(NamedTuple):
    """The line by which a model chooses a skill, and the text that it then reads."""

    description: str
    text: str


def read_skill(folder: Path, name: str) -> Skill:
    """Read a SKILL.md, and part its front matter from its text."""
    whole = (folder / name / "SKILL.md").read_text(encoding="utf-8-sig")
    description = re.search(r"^description:(.*)", whole, re.M)
    text = re.sub(r"\A---.*?^---$", "", whole, flags=re.S | re.M)
    return Skill(description[1].strip() if description else name, text.strip())


def guidance(folder: Path) -> str:
    """Return the skills for a model that writes no documents: each up to its "## Document" section."""
    bodies = [
        read_skill(folder, name).text.partition("## Document")[0].strip() for name in skill_names(folder)
    ]
    return "\n".join(sorted(filter(None, bodies), key=len, reverse=True))
