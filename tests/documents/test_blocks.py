"""select, calculate and parameters from results, with the planning that they need while a flow runs."""

import json
import shutil

import pytest
import yaml
from pytest import approx

from atomatic_wf import InputError, Project

METALS = """
- {id: metals, task: structure, formula: [Cu, Ag, Au, Ni]}
- {id: relaxed, task: relax, structure: metals}
- {id: eos, task: eos, structure: relaxed}
"""


def document(steps, calculator="emt"):
    return {"steps": yaml.safe_load(steps)} | ({"calculator": calculator} if calculator else {})


def run(project, steps, calculator="emt", state="finished"):
    flow = project.submit(document(steps, calculator)).wait()
    assert flow.state == state, [(r.step, r.error) for r in flow.results if r.error]
    return flow


def of(flow, step):
    return [result for result in flow.results if result.step == step]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("blocks") / "project")
    steps = """
- {id: best, task: select, among: eos, highest: bulk_modulus_GPa, count: 2}
- {id: worst, task: select, among: relaxed, lowest: eos.bulk_modulus_GPa * volume_per_atom_A3}
- {id: pressed, task: relax, structure: best, pressure_GPa: "{{best.bulk_modulus_GPa / 10}}"}
- {id: shrunk, task: calculate, expression: 1 - pressed.a_A / relaxed.a_A, unit: "%"}
- {id: lead, task: calculate, expression: best.a_A - worst.a_A}
- {id: hcp, task: structure, formula: [Cu, Ag, Au, Ni], prototype: hcp, a_A: "{{relaxed.a_A / sqrt(2)}}"}
"""
    return project, run(project, METALS + steps)


def test_the_best_go_on_under_their_own_names(study):
    _, flow = study
    moduli = {result.formula: result.output["bulk_modulus_GPa"] for result in of(flow, "eos")}
    ranked = sorted(moduli, key=moduli.get, reverse=True)
    assert flow["best"].output["chosen"] == ranked[:2]
    assert flow["best"].output["values"] == [moduli[name] for name in ranked[:2]]
    for result, name in zip(of(flow, "pressed"), ranked[:2], strict=True):
        assert result.formula == result.atoms.get_chemical_formula() == result.variant["formula"] == name
        assert result.output["pressure_GPa"] == approx(moduli[name] / 10, abs=0.02)
        assert all(other not in " ".join(result.notes) for other in ranked[2:])
    assert [r.step for r in flow.results].index("pressed") < [r.step for r in flow.results].index("shrunk")


def test_like_goes_with_like(study):
    _, flow = study
    before = {result.formula: result.output["lattice_A"][0] for result in of(flow, "relaxed")}
    after = {result.formula: result.output["lattice_A"][0] for result in of(flow, "pressed")}
    shrunk = {result.formula: result.output["value"] for result in of(flow, "shrunk")}
    assert shrunk == approx({name: 100 * (1 - a / before[name]) for name, a in after.items()})
    assert {r.formula: r.output["lattice_A"][0] for r in of(flow, "hcp")} == approx(
        {name: a / 2**0.5 for name, a in before.items()}
    )
    assert len(of(flow, "hcp")) == 4 and len(of(flow, "lead")) == 2
    assert flow["worst"].formula == flow["worst"].output["chosen"][0] == "Cu"


def test_late_results_are_like_any_other(study, tmp_path):
    project, flow = study
    late = of(flow, "shrunk")[0]
    table = project.table(["task=calculate", "unit=%", "value>0"])
    assert set(table.job_id) == {result.id for result in of(flow, "shrunk")}
    assert project.calculate(f"{late.id}.value -> ppm")["value"] == approx(1e4 * late.output["value"])
    behind = {job["job_id"] for job in late.lineage()["jobs"]}
    assert {flow["best"].id, of(flow, "pressed")[0].id, *(r.id for r in of(flow, "eos"))} <= behind
    assert project.verify()["ok"]

    project.export(late.id, tmp_path / "one.h5")
    other = Project(tmp_path / "other")
    other.import_archive(tmp_path / "one.h5")
    assert other.job(late.id).to_dict() == late.to_dict() and other.verify()["ok"]


@pytest.mark.parametrize("step", [None, "shrunk"])
def test_an_exported_document_gives_the_same_and_computes_nothing(study, tmp_path, step):
    project, flow = study
    wanted = of(flow, "shrunk")[:1] if step else of(flow, "shrunk")
    project.export(wanted[0].id if step else flow.id, tmp_path / "again.yaml")
    again = project.submit(tmp_path / "again.yaml").wait()
    assert [r.output["value"] for r in of(again, "shrunk")] == approx([r.output["value"] for r in wanted])
    assert all(result.cached for result in again.results if result.calculator)


def test_a_stored_selection_hands_on_each_branch_and_is_needed(study, tmp_path):
    shutil.copytree(study[0].path, tmp_path / "copy")
    project, best = Project(tmp_path / "copy"), study[1]["best"]
    steps = f"""
- {{task: static, structure: {best.id}}}
- {{task: calculate, expression: {best.id}.bulk_modulus_GPa * 2}}
"""
    flow = run(project, steps)
    assert [result.formula for result in of(flow, "static")] == best.output["chosen"]
    assert [r.output["value"] for r in of(flow, "calculate")] == approx(
        [2 * v for v in best.output["values"]]
    )
    with pytest.raises(InputError, match=flow.id):
        project.remove(study[1].id)


def test_steps_after_phases_and_hull_take_the_winners(project):
    flow = run(
        project,
        """
- {task: structure, formula: Cu, prototype: [bcc, fcc]}
- {task: phases, candidates: structure, max_pressure_GPa: 0}
- {task: conventional, structure: phases}
- {task: orderings, structure: conventional, elements: [Au]}
- {task: hull, candidates: orderings}
- {task: primitive, structure: hull}
""",
    )
    assert flow["conventional"].output["n_atoms"] == 4 and flow["conventional"].variant == {
        "prototype": "fcc"
    }
    assert [result.formula for result in of(flow, "orderings")] == ["Cu3Au", "CuAu", "CuAu3"]
    entries = {entry["formula"]: entry for entry in flow["hull"].output["entries"]}
    assert {r.formula for r in of(flow, "primitive")} == {"Cu3Au", "CuAu"}
    assert all(
        r.atoms.get_chemical_formula(empirical=True) in ("AuCu3", "AuCu") for r in of(flow, "primitive")
    )

    formation = {name: entry["formation_energy_per_atom_eV"] for name, entry in entries.items()}
    assert entries["Cu3Au"]["energy_below_hull_per_atom_eV"] == approx(
        formation["CuAu"] / 2 - formation["Cu3Au"]
    )
    assert entries["CuAu3"]["energy_below_hull_per_atom_eV"] is None
    assert len(flow["hull"].warnings) == 1
    with pytest.raises(InputError, match="chose among several"):
        flow["hull"].atoms  # noqa: B018
    later = project.plan(document(f"- {{task: static, structure: {flow['hull'].id}}}"))
    assert {step.formula for step in later.steps} == {"Cu3Au", "CuAu"}


def test_the_plan_counts_the_costliest_candidates(project):
    dft = {"name": "dft", "protocol": "fast"}
    check = f"- {{id: check, task: elastic, structure: %s, calculator: {json.dumps(dft)}}}"
    everything = project.plan(document(METALS + check % "eos"))
    costs = sorted(step.workload.core_seconds for step in everything.steps if step.step == "check")
    best = "- {id: best, task: select, among: eos, lowest: bulk_modulus_GPa, count: 2}\n"
    late = project.plan(document(METALS + best + check % "best")).to_dict()["steps"][-1]
    assert (late["most_results"], late["calculator"], late["formula"]) == (2, "espresso", None)
    assert late["core_seconds"] == approx(sum(costs[2:]))


def test_candidates_get_one_default_calculator(project, real_defaults):
    steps = METALS.replace("Ag, Au, Ni", "Al")
    assert {step.calculator for step in project.plan(document(steps, None)).steps} == {
        None,
        "emt",
        "espresso",
    }
    steps += "- {task: select, among: eos, highest: bulk_modulus_GPa}"
    assert {step.calculator for step in project.plan(document(steps, None)).steps} == {None, "espresso"}


def test_late_work_far_beyond_what_was_approved_is_refused(project):
    steps = """
- {task: structure, formula: Cu}
- {task: md, structure: structure, time_ps: "{{structure.n_atoms * 400}}"}
"""
    plan = project.plan(document(steps))
    plan.allowed_core_hours = plan.core_hours
    flow = project.submit(plan).wait()
    assert flow["md"].state == "failed" and "far more than was approved" in flow["md"].error


@pytest.mark.parametrize(
    "step, cause",
    [
        ("{task: select, among: eos, lowest: bulk_modulos_GPa}", "Did you mean 'bulk_modulus_GPa'"),
        ("{task: select, among: relaxed, lowest: lattice_A}", "is not one number"),
        ("{task: select, among: eos}", "exactly one of lowest and highest"),
        ("{task: select, among: relaxed, lowest: energy_per_atom_eV}", "differ in their atoms"),
        ("{task: select, among: eos, lowest: a_A, for_each: size}", "do not range over 'size'"),
        ("{task: calculate, expression: 2 * (eos.a_A + eos.bulk_modulus_GPa)}", r"In 'eos.a_A \+ eos.bulk"),
        ("{task: calculate, expression: eoss.a_A}", "Did you mean 'eos'"),
        ("{task: calculate, expression: eos * 2}", "is a step. Name one of its outputs"),
        ("{task: calculate, expression: eos.a_A, unit: GPa}", "cannot be given in GPa"),
        ("{task: calculate, expression: calculate.value}", "cycle"),
        (
            "{task: relax, structure: eos, pressure_GPa: '{{eos.a_A}}'}",
            "pressure_GPa: .* cannot be given in GPa",
        ),
        ("{task: relax, structure: eos, max_steps: '{{eos.a_A}}'}", "takes a pure number"),
        ("{task: relax, structure: eos, presure_GPa: '{{eos.a_A}}'}", "unknown key 'presure_GPa'"),
        ("{task: relax, structure: eos, pressure_GPa: '2 * {{eos.a_A}}'}", "all the arithmetic inside"),
        ("{task: structure, formula: Cu, prototype: '{{eos.a_A}}'}", "valid string"),
        (
            "{task: bands, structure: eos, calculator: emt, n_points: '{{relaxed.n_atoms}}'}",
            "n_points|cannot compute",
        ),
    ],
)
def test_faults_are_refused_before_anything_runs(project, step, cause):
    with pytest.raises(InputError, match=cause):
        project.submit(document(f"{METALS}- {step}"))
    assert not project.flows()


def test_each_material_and_calculator_chooses_for_itself(project):
    steps = """
- {task: structure, formula: [Cu, Ag], prototype: [bcc, fcc]}
- {task: relax, structure: structure}
- {id: best, task: select, among: relax, lowest: energy_per_atom_eV, for_each: formula}
- {id: twice, task: supercell, structure: best, repeat: [1, 1, "{{ceil(5 Å / best.a_A)}}"]}
- {id: angle, task: calculate, expression: asin(0.5), unit: deg}
"""
    flow = run(project, steps)
    assert [result.output["chosen_labels"] for result in of(flow, "best")] == [["Cu fcc"], ["Ag fcc"]]
    assert [(r.formula, r.output["n_atoms"]) for r in of(flow, "twice")] == [("Cu", 2), ("Ag", 2)]
    assert flow["angle"].output["value"] == approx(30) and flow["angle"].formula is None

    both = project.plan(document(steps, ["emt", {"name": "dft", "protocol": "fast"}]))
    chosen_for = [step.variant for step in both.steps if step.step == "best"]
    assert len(chosen_for) == 4 and {variant["calculator"] for variant in chosen_for} == {"emt", "espresso"}


def test_failed_warned_and_tied_candidates_are_named(project):
    steps = """
- {id: metals, task: structure, formula: [Al, Au, Si]}
- {id: same, task: structure, formula: Au, a_A: 4.1}
- {task: relax, structure: [metals, same]}
- {task: eos, structure: relax}
- {id: best, task: select, among: eos, highest: bulk_modulus_GPa}
- {task: static, structure: best}
- {id: own, task: structure, formula: Cu, a_A: "{{relax.a_A}}"}
- {id: after, task: static, structure: own}
"""
    flow = run(project, steps, state="failed")
    missing, warned, tied = flow["static"].warnings
    assert "Si" in missing and "Al" in warned and "too close to call" in tied
    assert [result.state for result in of(flow, "after")] == ["finished", "finished", "skipped", "finished"]


def test_what_follows_a_failed_choice_is_skipped_and_resumed(project, monkeypatch, tmp_path):
    steps = """
- {task: structure, formula: [Cu, Ag]}
- {task: relax, structure: structure}
- {id: best, task: select, among: relax, highest: a_A}
- {task: static, structure: best}
- {task: primitive, structure: static}
"""
    (tmp_path / "flaky.py").write_text(
        "import os\nfrom ase.calculators.emt import EMT\n"
        f"def make():\n    assert os.path.exists({str(tmp_path / 'mended')!r})\n    return EMT()\n"
    )
    (tmp_path / "config.toml").write_text('[calculators.flaky]\nfactory = "flaky:make"\n')
    monkeypatch.setenv("ATOMATIC_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.syspath_prepend(tmp_path)
    flow = run(project, steps, "flaky", state="failed")
    waiting = flow["static"]
    assert (waiting.state, flow["primitive"].state) == ("skipped", "skipped")
    (tmp_path / "mended").touch()
    assert flow.resume().wait().state == "finished" and flow["primitive"].formula == "Ag"
    assert project.job(waiting.id).id == flow["static"].id


def test_it_runs_under_plain_jobflow_and_without_the_users_files(project, tmp_path):
    from ase.build import bulk
    from jobflow import run_locally

    bulk("Ni").write(tmp_path / "ni.cif")
    steps = """
- {task: structure, formula: [Cu, Ag]}
- {id: best, task: select, among: structure, highest: a_A}
- {id: read, task: structure, file: "*.cif", magmoms_muB: {Ni: "{{best.n_atoms * 2}}"}}
"""
    plan = project.plan(document(steps), folder=tmp_path)
    (tmp_path / "ni.cif").unlink()
    responses = run_locally(plan.to_jobflow(), log=False, raise_immediately=True)
    outputs = [rounds[max(rounds)].output for rounds in responses.values()]
    assert [o["structure"]["magmoms_muB"] for o in outputs if o.get("composition") == "Ni"] == [[2.0]]
