import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from atomatic_wf import installed
from atomatic_wf.workflow import jobs, registry

ENTRY_POINTS = """[atomatic.plugins]
ranking = trial:Ranking
site_energies = trial:SiteEnergies
trajectory = trial:Trajectory
careless = trial:Careless
inverted = trial:Inverted
primitive = trial:Counting
structure = trial:Careless
broken = no_such_module:Nothing
quitting = quitting:Nothing
"""
QUITTING = """import ctypes, os, sys
print("A banner")
os.system("echo from a child")
ctypes.CDLL(None).puts(b"from a native library")
sys.exit("No licence")
"""


def forget_plugins():
    for remembered in (installed.plugins, registry._plugin_tasks, jobs._goal_class):
        remembered.cache_clear()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The example package, installed by pip; and beside it a second one for the corners of the mechanism."""
    folder = tmp_path_factory.mktemp("site")
    example = shutil.copytree(
        Path(__file__).parents[2] / "examples" / "plugin", tmp_path_factory.mktemp("example") / "copy"
    )
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, example], check=True)
    shutil.copy(Path(__file__).with_name("trial.py"), folder)
    (folder / "quitting.py").write_text(QUITTING)
    (metadata := folder / "trial-2.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: trial\nVersion: 2.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    return folder


@pytest.fixture(autouse=True)
def uninstall(site):
    """The plug-ins are installed, for this process and those that it starts, until this is called."""
    patch = pytest.MonkeyPatch()
    patch.syspath_prepend(site)
    patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    forget_plugins()

    def undo():
        patch.undo()
        forget_plugins()

    yield undo
    undo()
