import json
import os
import subprocess
import sys

import pytest

from atomatic_wf.errors import InputError
from atomatic_wf.states.verify import verify
from atomatic_wf.store.pyiron import to_pyiron
from tests.engine import jobs

SCRIPT = """
import json, sys
from atomatic_wf.store import Store
from atomatic_wf.store.pyiron import to_pyiron

project, name = to_pyiron(Store(sys.argv[1])), sys.argv[2]
import pyiron_base
assert isinstance(project, pyiron_base.Project)
rows = project.job_table()
loaded = project.load(name)
table = project.create.table("moduli")
table.filter_function = lambda job: (
    "output" in job.list_groups() and "bulk_modulus_GPa" in job.project_hdf5["output"].list_nodes()
)
table.add["B"] = lambda job: job.content["output/bulk_modulus_GPa"]
table.run()
print(json.dumps({
    "rows": [len(rows), *set(rows.status), *set(rows.hamilton)],
    "inspected": project.inspect(name)["output/tensor_GPa"].tolist(),
    "loaded": [loaded.output["bulk_modulus_GPa"], loaded["output/formula"], loaded.status.finished],
    "table": sorted(table.get_dataframe()["B"]),
}))
"""


@pytest.mark.parametrize("has_database", [False, True])
def test_pyiron_reads_the_same_files_and_leaves_no_litter(project, tmp_path, has_database):
    results = [{"bulk_modulus_GPa": b, "tensor_GPa": [[1.0, 2.0]], "formula": "Au"} for b in (173.8, 140.0)]
    run = project.run(*(echoes := [jobs.echo(result) for result in results]), jobs.add(1, 2))
    before = project.checksums()
    (home := tmp_path / "home").mkdir()
    (working := tmp_path / "working").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYIRON")}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    if has_database:
        environment["PYIRONSQLFILE"] = str(tmp_path / "theirs.db")
    argv = [sys.executable, "-c", SCRIPT, project.store.root, run.id_of(echoes[0])]
    ran = subprocess.run(argv, cwd=working, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout.splitlines()[-1]) == {
        "rows": [3, "finished", "AtomaticJob"],
        "inspected": [[1.0, 2.0]],
        "loaded": [173.8, "Au", True],
        "table": [140.0, 173.8],
    }
    assert [*home.iterdir(), *working.iterdir()] == []
    assert before.items() <= project.checksums().items() and verify(project.store)["ok"]


def test_an_empty_project_is_not_created(project):
    with pytest.raises(InputError, match="no results yet"):
        to_pyiron(project.store)
    assert not project.store.root.exists()
