"""The documents in workflows/ that use their own results. Those with a reaction are tested with that task."""

import json

import numpy as np
import pytest
from pytest import approx

from atomatic_wf.cli.main import main


def test_a_derived_number_is_plotted_over_a_study(project, tmp_path, capsys):
    flow = project.submit("workflows/derived_plot.yaml").wait()
    words = ["plot", flow.id, "--x", "pressure_GPa", "--y", "cauchy", "--fit", "linear", "--json"]
    assert main([*words, "-o", str(tmp_path / "cauchy.png"), "--project", str(project.path)]) == 0
    assert [path.name for path in tmp_path.glob("*.png")] == ["cauchy.png"]

    slopes = []
    for formula in "Cu", "Ag":
        own = [r for r in flow.results if (r.step, r.formula) == ("elastic", formula)]
        cauchy = [r.output["constants_GPa"]["C12"] - r.output["constants_GPa"]["C44"] for r in own]
        slopes.append(np.polyfit([r.variant["pressure_GPa"] for r in own], cauchy, 1)[0])
    fits = json.loads(capsys.readouterr().out)["fits"]
    assert [fit["slope"]["value"] for fit in fits] == approx(slopes, rel=1e-3)


def test_a_screening_is_planned_with_dft_for_two_of_its_metals(project):
    plan = project.plan("workflows/screen_then_dft.yaml")
    [checked] = [step for step in plan.steps if step.step == "checked"]
    each = sorted(trial.workload.core_seconds for trial in plan.trials if trial.step == "checked")
    assert (checked.calculator, checked.most_results, len(each)) == ("espresso", 2, 6)
    assert checked.workload.core_seconds == approx(sum(each[-2:]))


@pytest.mark.dft
@pytest.mark.long
def test_the_best_two_of_a_screening_are_done_again_by_dft(project):
    flow = project.submit("workflows/screen_then_dft.yaml").wait()
    checked = {r.formula: r for r in flow.results if r.step == "checked"}
    assert flow.state == "finished" and list(checked) == flow["softest"].output["chosen"] == ["Al", "Ag"]
    assert {result.calculator for result in checked.values()} == {"espresso"}
    moduli = {formula: result.output["bulk_modulus_GPa"] for formula, result in checked.items()}
    assert moduli == approx({"Al": 77.5, "Ag": 91}, rel=0.06)  # all-electron PBE
    errors = {r.formula: r.output["value"] for r in flow.results if r.step == "error"}
    assert errors["Al"] == approx(-49, abs=4)
