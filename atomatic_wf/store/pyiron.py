"""The project's job records as a pyiron project, over the same files."""

import logging
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING

from atomatic_wf.errors import InputError
from atomatic_wf.store.store import Store

if TYPE_CHECKING:
    from pyiron_base import Project


def to_pyiron(store: Store) -> "Project":
    """Return the pyiron project.

    Jobs are named by their IDs, and `job.content["output/…"]` reads a result.
    """
    if not store.jobs_folder.is_dir():
        raise InputError(f"{store.root} holds no results yet, so there is nothing for pyiron to read.")
    if "pyiron_base" not in sys.modules:
        _import_without_litter()
    from atomatic_wf.store.pyiron_job import RecordProject

    return RecordProject(str(store.jobs_folder))


def _import_without_litter() -> None:
    """On import, pyiron creates pyiron.log in the working folder and pyiron.db in the home folder."""
    # Someone who has set pyiron up keeps those settings for their other projects.
    is_set_up = any(name.startswith("PYIRON") for name in os.environ) or any(
        (Path.home() / name).exists() for name in (".pyiron", "pyiron.db")
    )
    if not is_set_up:
        os.environ["PYIRONDISABLE"] = "True"
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            import pyiron_snippets.logger  # noqa: F401

            handlers = logging.getLogger("pyiron_log").handlers
            for position, handler in enumerate(handlers):
                if isinstance(handler, logging.FileHandler) and Path(folder).name in handler.baseFilename:
                    handler.close()
                    handlers[position] = logging.NullHandler()  # pyiron addresses its handlers by position
        import pyiron_base  # noqa: F401
    finally:
        if not is_set_up:
            del os.environ["PYIRONDISABLE"]
