import pytest

from atomatic_wf.calculators.espresso.installation import find_program
from atomatic_wf.calculators.espresso.versions import known_version
from atomatic_wf.calculators.executors import executor_profile
from atomatic_wf.engine.context import Attempt, attempting, current_attempt
from atomatic_wf.engine.slurm.profiles import active_profile, load_profile
from atomatic_wf.errors import CalculationError, InputError


def test_the_stand_in_works_outside_the_engine():
    attempt = current_attempt()
    assert (attempt.cores, attempt.on_cluster, active_profile()) == (1, False, None)
    with attempt.scratch() as folder:
        argv = ["/bin/sh", "-c", "cat; echo $WORD; echo error >&2; exit 3"]
        assert attempt.run(argv, cwd=folder, stdout=folder / "out", env={"WORD": "hello"}) == 3
        assert (folder / "out").read_text() == "hello\nerror\n"
        with pytest.raises(CalculationError, match="cannot be started"):
            attempt.run(["no-such-program"], cwd=folder, stdout=folder / "out")
    assert not folder.exists()


def test_an_unknown_executor_names_the_known_ones(isolated_settings):
    isolated_settings.write_text("[executors.cluster]\ntime = 30\n")
    assert load_profile("cluster").time == "30"
    with pytest.raises(InputError, match="Known: cluster"):
        load_profile("clustre")


@pytest.mark.parametrize(
    "line",
    [
        'partition = "a\\nrm x"',
        'account = "a\\n"',
        'time = "1h"',
        'options = ["--mem=1G\\nls"]',
        "nodes = 2",
        "core = 2",
    ],
)
def test_a_bad_profile_is_refused(isolated_settings, line):
    isolated_settings.write_text(f"[executors.cluster]\n{line}\n")
    with pytest.raises(InputError, match=r"executors\.cluster"):
        load_profile("cluster")


def test_an_executor_names_only_programs_that_a_calculator_starts(isolated_settings):
    isolated_settings.write_text('[executors.cluster]\npw_command = "srun pw.x"\npw_version = 7.2\n')
    with attempting(Attempt(profile=executor_profile("cluster").model_dump())):
        assert find_program().argv(4) == ["srun", "pw.x"]
        assert known_version(find_program()) == "7.2"
    isolated_settings.write_text('[executors.cluster]\npwx_command = "srun pw.x"\n')
    with pytest.raises(InputError, match="Did you mean 'pw_command'"):
        executor_profile("cluster")
