"""Damage structure files and material names at random. Each must give a sound result or a clear refusal.

python benchmarks/fuzz_structures.py --cases 20000 --seed 1 [MORE FILES…]
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.crystals import PROTOTYPES, build
from atomatic_wf.structures.core.checks import parse_structure
from atomatic_wf.structures.core.spelling import MATERIAL_NAMES
from atomatic_wf.structures.io.formats import trajectory, xyz
from atomatic_wf.structures.io.read import read_structure

SAMPLES = Path(__file__).parent.parent / "tests" / "structures" / "files"
WORDS = (
    b"0 -1 1 2 0.5 1e-9 1e308 1e999 nan inf 99999999999 1/0 1,5 ? . ' \" ; # = / ( [ { T F X Cu D "
    b"loop_ data_ x,y,z Direct Atoms null \xff \x00 \xc2\xb2 \xd9\xa3"
).split()


def damaged(data: bytes, random: Random) -> bytes:
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        unit = random.choice([rb"[^\n]*\n?", rb"\S+|\s+", rb"[\w.]+|\W", rb"(?s)."])
        pieces = re.findall(unit, data) or [b""]
        here, there = random.randrange(len(pieces)), random.randrange(len(pieces))
        replacements = [
            [],
            [pieces[here]] * 2,
            [pieces[there]],
            [random.choice(WORDS)],
            [random.randbytes(1)],
        ]
        pieces[here : here + 1 if random.random() < 0.95 else None] = random.choice(replacements)
        data = b"".join(pieces)
    return data


def check_file(data: bytes, name: str) -> None:
    structure = read_structure(data, name).structure
    stored = structure.to_dict()
    assert parse_structure(stored).to_dict() == stored
    again = read_structure(xyz.write(structure)[0].encode(), "again.xyz").structure
    assert again.to_dict() == stored


def fuzz(cases: int, seed: int, more_files: Sequence[Path] = ()) -> tuple[Counter[str], list[str]]:
    """How the cases ended, and a line for each fault."""
    random = Random(seed)
    samples = {path.name: path.read_bytes() for path in [*sorted(SAMPLES.iterdir()), *more_files]}
    samples["frames.traj"] = trajectory.write([read_structure(samples["nickel.xyz"], "").structure] * 2)
    materials = sorted({*MATERIAL_NAMES, *MATERIAL_NAMES.values()})
    outcomes: Counter[str] = Counter()
    faults = []
    for case in range(cases):
        name = random.choice([*samples, "material"])
        data = damaged(samples.get(name) or random.choice(materials).encode(), random)
        started = time.process_time()
        try:
            if name in samples:
                check_file(data, name)
            else:
                build(data.decode(errors="replace"), random.choice([None, random.choice(PROTOTYPES)]))
            outcomes["read"] += 1
        except InputError as error:
            outcomes["refused"] += 1
            # Only the parsers of other libraries may fall back on the general "it is damaged".
            is_vague = error.__cause__ is not None and not name.endswith((".traj", ".json"))
            if is_vague or len(str(error)) > 1000 or "again.xyz" in str(error):
                faults.append(f"case {case}, {name}: {str(error)[:300]}")
        except Exception as error:
            faults.append(f"case {case}, {name}: {error!r}")
        outcomes["slowest ms"] = max(outcomes["slowest ms"], round(1000 * (time.process_time() - started)))
    return outcomes, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    outcomes, faults = fuzz(arguments.cases, arguments.seed, arguments.files)
    print(*faults, f"{dict(outcomes)}, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    raise SystemExit(main())
