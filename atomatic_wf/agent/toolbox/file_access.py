"""Which files a model may read and write."""

import glob
import itertools
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from atomatic_wf.errors import InputError
from atomatic_wf.paths import user_path, with_home

# In quotes, between spaces, or amid a script that has no spaces.
_PATHS = (r"""(?<!\w)["'`]([^"'`]+)["'`]""", r"""([^\s"'`,;()]+)""", r"([-~*?\[\]/.\w]+)")


@dataclass(frozen=True)
class FileAccess:
    """The rules for files: the working folder and what the user named, and never over an existing file."""

    folder: Path
    project: Path
    named: frozenset[str] = frozenset()  # what the user typed that may be a path

    def may_read(self, path: Path) -> bool:
        """Tell whether the file is in the working folder and not hidden, or is one that the user named."""
        folder = self.folder.resolve()
        # Hidden files hold keys, not structures, and a parser's complaint may quote a line.
        if path.is_relative_to(folder) and not any(p.startswith(".") for p in path.relative_to(folder).parts):
            return True
        return any(path in self._matches(name) for name in self.named)

    def writable(self, name: str, asked: str, kind: str) -> Path:
        """Return where to write: there if the user typed `asked`, and else in the project's `kind` folder."""
        if asked in self.named:
            target = user_path(self.folder / with_home(name)).absolute()
        else:
            target = user_path(self.project / kind / PurePath(name).name)
            target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() or target.is_symlink():
            raise InputError(f"{target} exists, and the agent overwrites nothing. Choose another name.")
        return target

    def _matches(self, name: str) -> list[Path]:
        with suppress(OSError, RuntimeError, ValueError):
            named = self.folder / with_home(name)
            found = glob.glob(str(named), recursive=True) if glob.has_magic(name) else []  # noqa: PTH207
            return [Path(path).resolve() for path in (str(named), *found)]
        return []


def paths_in(texts: Iterable[str]) -> frozenset[str]:
    """Return all that the user typed which may be a path: it has a dot or a slash, or is such as POSCAR."""
    words: set[str] = set()
    for text, pattern, flags in itertools.product(texts, _PATHS, (re.UNICODE, re.ASCII)):
        words.update(word.rstrip(".?!:") for word in re.findall(pattern, text, flags))
    return frozenset(word for word in words if re.search(r"\w", word) and re.search(r"[./]|CAR", word))
