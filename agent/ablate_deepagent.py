"""Choose the skills that the agent reads, or measure what each one is worth."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import evaluate

from atomatic_wf.agent.settings import load_settings
from atomatic_wf.agent.skill_files import ACTIVE, choose_skills, shipped_skills, skill_names
from atomatic_wf.errors import AtomaticError, InputError


def activate(names: list[str], folder: Path) -> None:
    """Make the folder hold exactly these skills."""
    if folder.resolve() == shipped_skills().resolve():
        raise InputError(f"{folder} holds the original skills. Choose another folder.")
    clear(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copytree(shipped_skills() / name, folder / name)


def clear(folder: Path) -> None:
    """Remove the folder's skills, unless one of them is not an unchanged copy of a shipped one."""
    for name in skill_names(folder):
        original, copy = shipped_skills() / name / "SKILL.md", folder / name / "SKILL.md"
        if not original.is_file() or original.read_bytes() != copy.read_bytes():
            raise InputError(
                f"{copy} differs from the shipped skills, and would be lost. Move or delete it first."
            )
    for name in skill_names(folder):
        shutil.rmtree(folder / name)


def run_ablation(args: argparse.Namespace) -> str:
    """Evaluate with no skill, with all, and without each one, and return the table."""
    everything = choose_skills(["all"])
    sets = {"none": [], "all": everything}
    for name in everything:
        sets[f"without {name}"] = [other for other in everything if other != name]
    if not load_settings(args.model, args.mode).model:
        print(
            "No model is set, and the built-in parser reads no skills: the rows will agree.", file=sys.stderr
        )
    rows = {}
    for label, names in sets.items():
        print(f"Evaluating: {label}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            activate(names, Path(folder))
            verdicts = evaluate.evaluate(evaluate.chosen_cases(args), args.model, args.mode, Path(folder))
            rows[label] = evaluate.summarise(list(verdicts))
    return evaluate.as_table("skills", rows)


def main() -> None:
    """Activate the named skills, or reset or evaluate them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "skills", nargs="*", help=f"all, none, or some of: {', '.join(choose_skills(['all']))}"
    )
    parser.add_argument(
        "--reset", action="store_true", help=f"remove {ACTIVE}, so that the shipped skills apply"
    )
    parser.add_argument(
        "--evaluate", action="store_true", help="run the evaluation for none, all and leave-one-out"
    )
    parser.add_argument(
        "--into", type=Path, default=shipped_skills().parent, help=f"the folder that gets {ACTIVE}"
    )
    evaluate.add_arguments(parser)
    args = parser.parse_args()
    if [bool(args.skills), args.reset, args.evaluate].count(True) != 1:
        parser.error("name some skills, or give --reset or --evaluate")

    folder = args.into / ACTIVE
    if args.evaluate:
        print(run_ablation(args))
    elif args.reset:
        if folder.is_dir():
            clear(folder)
            folder.rmdir()
        print("The agent reads the shipped skills.")
    else:
        activate(choose_skills(args.skills), folder)
        print(f"{folder} holds: {', '.join(skill_names(folder)) or 'no skills'}")


if __name__ == "__main__":
    try:
        main()
    except (AtomaticError, OSError) as error:
        sys.exit(str(error))
