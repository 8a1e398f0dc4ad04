"""In a group's folder, what one member makes must be writable by the others, whatever the umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_OF_A_GROUP = stat.S_ISGID | stat.S_IWGRP


def share(path: Path) -> None:
    """Give the group the owner's rights to a file, if its folder is set-group-ID and group-writable."""
    with suppress(OSError):  # another member's file is not ours to change
        if path.parent.stat().st_mode & _OF_A_GROUP == _OF_A_GROUP:
            mode = path.stat().st_mode
            path.chmod(mode | (mode & stat.S_IRWXU) >> 3)


def open_shared(path: str | Path, flags: int) -> int:
    """Open or make a file that any member may have to add to, or lock. It serves as `open`'s opener."""
    with suppress(FileNotFoundError):
        return os.open(path, flags & ~os.O_CREAT)
    descriptor = os.open(path, flags | os.O_CREAT, 0o666)
    share(Path(path))
    return descriptor


def make_shared_folder(folder: Path) -> None:
    """Make a folder and its missing parents, each open to the group where its parent is."""
    if not folder.is_dir():
        make_shared_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        share(folder)
