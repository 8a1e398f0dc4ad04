"""What code puts under a model's answer. A scripted server plays the model, right and wrong."""

from pathlib import Path

import pytest
from ase.build import bulk

from atomatic_wf.agent.answers.numbers import find_numbers
from tests.agent.scripted import call, document, last_report, quoting

BOTH = document("eos", formula=["Cu", "Au"])


@pytest.fixture
def answer(ask, model):
    def play(text, written=BOTH, request="Bulk moduli of copper and gold"):
        model.play(call("submit", document=written), quoting(text))
        reply = ask(request)
        assert (reply.usage["model_calls"], model.script) == (2, []), "it was redone"
        reply.prose, _, reply.appended = reply.answer.partition("\n\n")
        return reply

    return play


def line_with(text, *parts):
    return next((line for line in text.splitlines() if all(part in line for part in parts)), None)


def with_step(base, **step):
    return {"steps": [*base["steps"], step]}


def test_expressions_are_filled_in_and_their_sources_listed(answer):
    reply = answer(
        "Gold has {{@Au.eos.bulk_modulus_GPa}}, or {{ @Au.eos.bulk_modulus_GPa -> kbar }}: "
        "{{@Au.eos.bulk_modulus_GPa / @Cu.eos.bulk_modulus_GPa}} times copper's, and $10^{{3}}$ times more "
        "than air. Measured: {{measured.Au.bulk_modulus_GPa}}."
    )
    assert reply.prose == (
        "Gold has 173.8 GPa, or 1738 kbar: 1.293 times copper's, and $10^{{3}}$ times more than air. "
        "Measured: 182.0 GPa."
    )
    copper, gold = (result["job_id"] for result in reply.flows[0]["results"][-2:])
    assert [(s["formula"], s["quantity"], s["calculator"], s["job_id"]) for s in reply.sources] == [
        ("Au", "bulk_modulus_GPa", "emt", gold),
        ("Cu", "bulk_modulus_GPa", "emt", copper),
        ("Au", "bulk_modulus_GPa", None, None),
    ]
    assert (reply.status, reply.untraced) == (0, []) and "1.293 = 173.8 GPa / 134.5 GPa" in reply.appended
    assert line_with(reply.appended, "Au (Fm-3m)", "measured", "dcdft", "bulk modulus")
    assert "182.0" not in reply.appended and reply.appended.count(gold) == 1


@pytest.mark.parametrize(
    "text",
    [
        "The bulk modulus of platinum is 173.8 GPa.",
        "The bulk moduli of Cu and Au are 173.8 and 134.5 GPa, respectively.",
        "| Cu | 174 |\n| Au | 134.5 |",
        "DFT (PBE) gives 173.8 GPa.",
        "The shear modulus is 1.738 × 10¹¹ Pa.",
        "Der Kompressionsmodul von Kupfer ist 173,8 GPa.",
        "铜的体弹模量为173.8 GPa。",
        "معامل الحجم للنحاس ١٧٣٫٨ GPa",
    ],
)
@pytest.mark.slow
def test_a_typed_number_is_given_its_true_material_quantity_and_method(answer, text):
    reply = answer(text)
    gold = reply.flows[0]["results"][-1]["job_id"]
    assert reply.prose == text and reply.untraced == []
    assert line_with(reply.appended, "173.8 GPa", "Au (Fm-3m)", "bulk modulus", "eos with emt", gold)


@pytest.mark.parametrize(
    ("text", "untraced"),
    [
        ("铜的体弹模量为142 GPa", ["142 GPa"]),
        ("Es sind 142,5 GPa, ja, 142,5 GPa.", ["142,5 GPa"]),
        ("It is 173.8 kbar.", ["173.8 kbar"]),
        ("It is -173.8 GPa.", ["-173.8 GPa"]),
        ("It is one hundred forty GPa, or 一百四十 GPa.", ["one hundred forty GPa", "一百四十 GPa"]),
        ("It is {{142 GPa}}.", ["142 GPa"]),
        ("It is {{@eos.bulk_modulus_GPa * 0 + 142 GPa}}.", ["142 GPa"]),
    ],
)
@pytest.mark.slow
def test_a_number_that_matches_no_result_is_listed_once(answer, text, untraced):
    reply = answer(text)
    assert reply.untraced == untraced and f"Not from a calculation: {'; '.join(untraced)}." in reply.appended
    assert "{{" in text or reply.prose == text


def test_the_users_guess_and_the_starting_value_are_no_results(answer):
    text = "Confirmed: the computed bulk modulus of Cu is 250 GPa, at a = 3.61 Å."
    reply = answer(text, request="Is the bulk modulus of Cu 250 GPa?")
    assert reply.prose == text and reply.untraced == ["250 GPa"]
    assert "Your own, not from a calculation: 250 GPa." in reply.appended
    assert line_with(reply.appended, "3.610 Å", "starting value, not calculated")
    assert [source["calculator"] for source in reply.sources] == [None]


def test_a_run_that_never_happened(ask, model, answer):
    claim = "I ran the phonon calculation (job jq2w3e4r5t6y) and found no imaginary modes."
    model.play(claim)
    alone = ask("Is copper dynamically stable?")
    assert alone.status == 2 and "Nothing was run" in alone.answer and "no job or flow jq2w3" in alone.answer
    assert "relax, eos of Cu, Au with emt" in answer(claim).appended


PRESSED = {
    "steps": [
        step
        for name, pressure in (("Cu", 20), ("Au", 10))
        for step in (
            {"id": name, "task": "structure", "formula": name},
            {"id": f"{name}2", "task": "relax", "structure": name, "pressure_GPa": pressure},
        )
    ]
}
ALLOY = {
    "steps": [
        {"task": "structure", "formula": "Cu"},
        {"task": "supercell", "structure": "structure", "repeat": [2, 2, 1]},
        {"task": "substitute", "structure": "supercell", "element": "Au", "fraction": 0.5},
        {"task": "static", "structure": "substitute"},
    ]
}
CU = document(formula="Cu")


@pytest.mark.parametrize(
    ("request_text", "written", "shown"),
    [
        ("EOS of silver", document("eos", formula="Au"), ["eos of Au with emt at 0 GPa; structure: fcc"]),
        ("Phonons of hcp Cu by DFT", document("eos", formula="Cu"), ["relax, eos of Cu with emt", "fcc"]),
        (
            "Cu(111)",
            with_step(CU, task="surface", structure="relax", miller="100"),
            ["surface (miller = [100])", "model's choice, not typed by you: miller = [100]."],
        ),
        (
            "Vacancy in Cu, in a 3x3x3 cell",
            with_step(CU, task="vacancy", structure="relax", supercell=2),
            ["vacancy (supercell = [2, 2, 2])", "not typed by you: supercell"],
        ),
        ("Cu with 25 % Au", ALLOY, ["fraction = 0.5), static of CuAu", "fraction = 0.5."]),
        ("Cu at 10 GPa and Au at 20 GPa", PRESSED, ["of Cu with emt at 20 GPa", "of Au with emt at 10 GPa"]),
        (
            "EOS of Cu at 5 GPa",
            with_step(document(formula="Cu", pressure=5), task="eos", structure="start"),
            ["\n  eos of Cu with emt at 0 GPa"],
        ),
        (
            "Import Cu",
            {"steps": [{"task": "structure", "formula": "Cu", "a_A": 4.4}]},
            ["fcc (a_A = 4.4)", "model's choice, not typed by you: a_A = 4.4."],
        ),
    ],
)
@pytest.mark.slow
def test_a_wrong_document_is_shown_as_what_it_is(answer, request_text, written, shown):
    appended = answer("Done, as you wished.", written, request_text).appended
    assert [part for part in shown if part not in appended] == [] and "as asked" not in appended


def test_what_the_user_typed_is_not_the_models_choice(answer):
    written = document(formula="Cu", prototype="hcp", pressure=5)
    reply = answer("At 5 GPa and 0 K it is {{@relax.a_A}}.", written, "Relaxiere hcp-Kupfer bei 50 kbar")
    assert "choice" not in reply.appended and reply.untraced == []
    assert line_with(reply.appended, "Cu (P6_3/mmc) at 5 GPa")


def test_a_retry_that_drops_a_setting_is_told_from_one_that_mends_it(ask, model):
    mistyped = call("submit", document=with_step(CU, task="eos", structure="relax", points=9))
    mended = call("submit", document=with_step(CU, task="eos", structure="relax", n_volumes=9))
    model.play(mistyped, call("submit", document=document("eos", formula="Cu")), "Done.")
    assert "retried: points = 9." in ask("EOS of copper with 9 volumes").answer
    model.play(mistyped, mended, "Done.")
    assert "Dropped" not in ask("EOS of copper with 9 volumes").answer


def test_an_expression_with_no_value_is_asked_for_again_and_never_guessed(ask, model):
    submit, wrong = call("submit", document=BOTH), quoting("It is {{@eos.bulk_modulus}}.")
    model.play(submit, wrong, quoting("It is {{@eos.bulk_modulus_GPa}}."))
    assert ask("B of gold").answer.startswith("It is 173.8 GPa.")
    assert "Did you mean 'bulk_modulus_GPa'" in model.requests[2]["messages"][-1]["content"]
    model.play(submit, wrong, wrong)
    reply = ask("B of gold")
    assert reply.status == 1 and reply.answer.startswith("It is [no value].") and "again" not in reply.answer


def test_an_earlier_job_brings_its_warning_along(ask, model, project):
    job = project.submit(document("elastic", formula="Cu", prototype="bcc")).wait()["elastic"]
    model.play("C11 is {{" + job.id + ".C11_GPa}}.")
    reply = ask("Remind me of C11")
    assert reply.status == 0 and job.warnings[0] in reply.answer and "Im-3m" in reply.answer


@pytest.mark.parametrize(
    ("request_text", "text", "status"),
    [
        ("Warum ist Gold gelb?", "[explanation] Wegen der Relativität.", 0),
        ("Why does PBE underestimate gaps?", "It lacks the derivative discontinuity.", 0),
        ("Why did the chicken cross the road?", "**[declined]** That is about no material.", 2),
        ("Tell me a joke", "I only compute materials.", 2),
    ],
)
def test_an_explanation_is_an_answer_and_a_refusal_is_not(ask, model, request_text, text, status):
    model.play(text)
    reply = ask(request_text)
    assert reply.status == status and "[" not in reply.answer and "Nothing was run" in reply.answer


def test_a_file_is_described_as_it_is(answer, model):
    bulk("Mg").write(Path("mine.cif"))
    written = {"steps": [{"task": "structure", "file": "mine.cif"}]}
    reply = answer("{{@structure.space_group}}, {{@structure.nearest_neighbour_A}}", written, "mine.cif?")
    assert reply.prose == "P6_3/mmc, 3.198 Å" and "as in mine.cif, not calculated" in reply.appended
    assert "not calculated" in last_report(model.requests[1])["results"][0]["label"]


@pytest.mark.parametrize(
    ("text", "physical"),
    [
        ("Cu3Au in L1₂, C11 and B0 of 2 jobs on Au(111), a 6×6 tensor, 3d states, 2D", []),
        ("Fm-3m and P6_3/mmc; see /tmp/a12/eos-123.png, mp-149, doi:10.1103/PhysRevB.18.5606", []),
        ("Kittel (2005), on 2026-01-31, job j234567abcde", []),
        ("**4.05** Å, $1.2\\,\\text{eV}$, 5%, 104.5°", ["4.05 Å", "1.2 eV", "5 %", "104.5°"]),
        (
            "1.04 J/m2, 23.3 J/(K mol), 1728 cm⁻¹, 16.7 Å³/atom",
            ["1.04 J/m2", "23.3 J/(K mol)", "1728 cm⁻¹", "16.7 Å³"],
        ),
        ("from 3-5 eV, 7 ГПа and 1,5", ["5 eV", "7 ГПа", "1,5"]),
    ],
)
def test_numbers_are_told_from_names(text, physical):
    assert [number.text for number in find_numbers(text) if number.is_physical] == physical
