"""Files that users ask for. Each appears whole or not at all, and a failure leaves the earlier one."""

import os
import shutil
from pathlib import Path

from atomatic_wf.errors import InputError
from atomatic_wf.text import readable


def replace_file(path: Path, content: bytes | str) -> None:
    """Write the file in place of any earlier one, and make its folder if need be."""
    data = readable(content).encode() if isinstance(content, str) else content
    try:
        target = path.resolve()  # through a link, which stays one
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # a network file system may tell of a full disk only now
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
