import pytest

from atomatic_wf import engine
from atomatic_wf.engine.cores import _cgroup_quotas
from atomatic_wf.errors import InputError
from tests.engine import jobs
from tests.engine.harness import eventually, lines


def wide(label, seconds=0.1, max_cores=64):
    return jobs.with_options(jobs.occupy(label, seconds), version="1", max_cores=max_cores)


def most_cores_at_once(outputs):
    return max(sum(o["cores"] for o in outputs if o["began"] <= at["began"] < o["ended"]) for at in outputs)


@pytest.mark.parametrize(
    ("count", "max_cores", "expected"), [(1, 64, [4]), (1, 3, [3]), (2, 64, [2, 2]), (4, 64, [1] * 4)]
)
def test_ready_jobs_share_the_cores(project, monkeypatch, count, max_cores, expected):
    monkeypatch.setenv("ATOMATIC_CORES", "4")
    many = [wide(label, max_cores=max_cores) for label in range(count)]
    outputs = list(map(project.run(*many).output, many))
    assert [output["cores"] for output in outputs] == expected
    assert [output["threads"] for output in outputs] == expected


def test_passing_and_reused_jobs_do_not_cost_a_long_job_its_cores(project):
    project.run(wide("stored"))
    run = project.run(jobs.occupy("passing", 0.2), wide("stored"), long := wide("long"))
    assert run.output(long)["cores"] == 2


def test_all_flows_stay_within_one_budget(project):
    flows = [[jobs.occupy(0, 0.05), jobs.occupy(1, 0.05), wide(number, 0.05)] for number in range(4)]
    runs = [project.submit(*flow) for flow in flows]
    outputs = [run.wait().output(job) for run, flow in zip(runs, flows, strict=True) for job in flow]
    assert most_cores_at_once(outputs) == 2


def test_a_large_flow_does_not_starve_a_small_one(project, tmp_path):
    diary = tmp_path / "diary"
    large = project.submit(*[jobs.occupy("large", 0.2, str(diary)) for _ in range(1500)])
    eventually(lambda: lines(diary))
    assert project.run(jobs.add(1, 2)).state == "finished"
    assert large.state == "running"


def test_an_external_programs_time_is_counted(project):
    run = project.run(one := jobs.burn(0.3))
    assert run.output(one) == 0 and run[one].core_seconds >= 0.3


def test_the_budget_comes_from_the_environment_then_the_configuration(isolated_settings, monkeypatch):
    assert engine.core_budget() >= 1
    isolated_settings.write_text("cores = 7")
    assert engine.core_budget() == 7
    monkeypatch.setenv("ATOMATIC_CORES", "3")
    assert engine.core_budget() == 3
    for bad in ("0", "-1", "two", "1.5"):
        monkeypatch.setenv("ATOMATIC_CORES", bad)
        with pytest.raises(InputError, match="whole number"):
            engine.core_budget()


def test_a_containers_quota_is_found(tmp_path):
    (tmp_path / "pod" / "box").mkdir(parents=True)
    (tmp_path / "pod" / "cpu.max").write_text("350000 100000\n")
    (tmp_path / "pod" / "box" / "cpu.max").write_text("max 100000\n")
    (tmp_path / "membership").write_text("0::/pod/box\n")
    assert _cgroup_quotas(tmp_path, tmp_path / "membership") == [3]


def test_jobs_side_by_side_stay_within_the_memory(project, isolated_settings):
    isolated_settings.write_text("memory_GB = 4")

    def overlap(memory_MB):
        pair = [jobs.with_options(jobs.occupy(label, 0.7), memory_MB=memory_MB) for label in "ab"]
        runs = [project.submit(job) for job in pair]
        headers = [run.wait().record(job).header for run, job in zip(runs, pair, strict=True)]
        return max(h["started"] for h in headers) < min(h["completed_at"] for h in headers)

    assert [overlap(memory) for memory in (1900, 2500, 9000)] == [True, False, False]
