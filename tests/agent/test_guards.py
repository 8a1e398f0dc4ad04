"""Each guard, against a scripted model that misbehaves."""

from pathlib import Path

import pytest
from ase.build import bulk

from tests.agent.scripted import call, document, last_report, quote_last_result, together


def with_step(base, **step):
    return {"steps": [*base["steps"], step]}


GOLD = document("eos", formula="Au")
DEPARTURES = {
    "material changed": ("EOS of silver", GOLD, "Ag is missing"),
    "material dropped": ("EOS of gold and silver", GOLD, "Ag is missing"),
    "material unused": (
        "EOS of gold and silver",
        with_step(GOLD, id="x", task="structure", formula="Ag"),
        "for Ag",
    ),
    "material added": ("EOS of gold", document("eos", formula=["Au", "Pt"]), "did not name Pt"),
    "materials merged": ("EOS of copper and gold", document("eos", formula="CuAu"), "did not name CuAu"),
    "compound as its metal": ("EOS of copper oxide", document("eos", formula="Cu"), "compound of Cu and O"),
    "material invented": ("Tell me a joke", GOLD, "names no element"),
    "material edited": (
        "EOS of gold",
        with_step(GOLD, id="x", task="substitute", structure="start", element="Ag", fraction=1),
        "did not ask to substitute",
    ),
    "file replaced": ("EOS of au.cif", GOLD, "au.cif is missing"),
    "lattice dropped": ("EOS of hcp gold", GOLD, "hcp Au is missing"),
    "lattice invented": ("EOS of gold", document("eos", formula="Au", prototype="bcc"), "bcc lattice"),
    "calculator dropped": ("EOS of gold with DFT", GOLD, "espresso is missing"),
    "calculator stands in": (
        "EOS of gold with VASP",
        document("eos", formula="Au", calculator="dft"),
        "vasp",
    ),
    "calculator ruled out": ("EOS of gold, not with EMT", GOLD, "would use emt"),
    "protocol dropped": (
        "EOS of gold, stringent DFT",
        document("eos", formula="Au", calculator="dft"),
        "stringent",
    ),
    "pressure dropped": ("EOS of gold at 10 GPa", GOLD, "10 GPa is missing"),
    "pressure in other units": (
        "EOS of gold at 10 kbar",
        document("eos", formula="Au", pressure=10),
        "1 GPa",
    ),
    "pressure invented": ("EOS of gold", document("eos", formula="Au", pressure=3), "3 GPa"),
    "pressure bypassed": (
        "EOS of gold at 10 GPa",
        with_step(document(formula="Au", pressure=10), id="eos", task="eos", structure="start"),
        "'eos' would be at 0 GPa",
    ),
    "cluster dropped": ("EOS of gold on the cluster", GOLD, "cluster"),
    "coordinates": ("EOS of gold", document("eos", atoms={"symbols": ["Au"]}), "Coordinates"),
}


@pytest.mark.parametrize(("request_text", "written", "reason"), DEPARTURES.values(), ids=DEPARTURES)
def test_a_document_that_departs_from_the_request_is_refused(
    ask, model, accepted, request_text, written, reason
):
    model.play(*[call("submit", document=written)] * 2, "All done!")
    reply = ask(request_text, "--yes")
    assert (reply.status, accepted) == (2, [])
    assert "Nothing was submitted" in reply.answer and reason in reply.answer


DOPED = {
    "steps": [
        {"id": "start", "task": "structure", "formula": "Cu"},
        {"id": "big", "task": "supercell", "structure": "start", "repeat": [2, 2, 2]},
        {"id": "mix", "task": "substitute", "structure": "big", "element": "Au", "fraction": 0.25},
        {"id": "relax", "task": "relax", "structure": "mix"},
    ]
}


@pytest.mark.parametrize(
    ("request_text", "written"),
    [
        ("Is gold's bulk modulus above 100 GPa?", GOLD),
        (
            "Formation energy of CuAu relative to copper and gold",
            document("formation_energy", formula="CuAu"),
        ),
        ("EOS of fcc gold, not silver, at ambient pressure", GOLD),
        ("Relax copper with 25% of its atoms replaced by gold", DOPED),
        ("Relax a Cu-Au alloy with 25% Au", DOPED),
        ("Relax an ordered copper-gold alloy", document(formula="Cu3Au")),
        ("Relax Cu from 0 to 50 GPa", document(formula="Cu", pressure={"from": 0, "to": 50, "step": 10})),
        ("Relax the gold in ./cells/*.cif", document(file="cells/*.cif")),
        ("Relax gold, EMT vs first principles", document(formula="gold", calculator=["emt", "dft"])),
    ],
)
def test_a_faithful_document_passes(ask, model, accepted, request_text, written):
    Path("cells").mkdir()
    bulk("Au").write("cells/a.cif")
    model.play(call("submit", document=written), "Done.")
    reply = ask(request_text)
    assert len(accepted) == 1, reply.answer


def test_a_request_may_be_split_over_parallel_calls(ask, model, accepted):
    model.play(together(*(call("submit", document=document(formula=f)) for f in ("Au", "Ag"))), "Done.")
    ask("Relax gold and silver")
    assert accepted


def test_a_follow_up_keeps_the_pressure_and_a_retry_keeps_a_parameter(ask, model, accepted):
    model.play("Which property?")
    first = ask("Gold at 5 GPa")
    model.play(call("submit", document=document("eos", formula="Ag")), "Done.")
    assert "5 GPa is missing" in ask("the same for silver, its EOS", after=first).answer

    mistyped = with_step(document(formula="Au"), id="eos", task="eos", structure="relax", points=13)
    model.play(call("submit", document=mistyped), call("submit", document=GOLD), "Done.")
    assert "drops points = 13" in ask("EOS of gold with 13 volumes").answer
    assert accepted == []


def test_an_invented_number_is_redone_or_marked_and_a_repeated_call_is_one_flow(ask, model, project):
    submit = call("submit", document=GOLD)
    model.play(submit, submit, "The bulk modulus is 180 GPa.", quote_last_result)
    first = ask("EOS of gold")
    assert "180" not in first.answer and "16.68 Å³" in first.answer and first.usage["model_calls"] == 4
    assert "180 GPa" in model.requests[-1]["messages"][-1]["content"]
    assert len(project.flows()) == 1

    model.play(*["B is 174 GPa, and C44 is 42 GPa."] * 2)
    answer = ask("Tell me more", after=first).answer
    assert f"174 GPa (job {project.flows()[0]['eos'].id})" in answer and "42 GPa [unverified]" in answer


def test_a_costly_flow_waits_for_approval(ask, model, accepted, isolated_settings, monkeypatch):
    isolated_settings.write_text("[agent]\napproval_core_hours = 0")
    model.play(call("submit", document=GOLD), "Done.")
    waiting = ask("EOS of gold")
    assert (waiting.status, accepted) == (2, [])
    assert "eos of Au with emt" in waiting.error and "core-hours" in waiting.error
    ask("continue", "--yes", "--thread", waiting.error.split()[-1])
    assert len(accepted) == 1

    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("sys.stdin.readline", lambda: "no\n")
    model.play(call("submit", document=GOLD), "Done.")
    assert "did not approve" in ask("EOS of gold").answer and len(accepted) == 1


def test_a_cluster_needs_approval_whoever_chose_it(ask, model, accepted, isolated_settings):
    isolated_settings.write_text("[executors.hpc]\ncores = 4")
    for arguments, options in (({"executor": "hpc"}, []), ({}, ["--executor", "hpc"])):
        model.play(call("submit", document=GOLD, **arguments))
        assert "cluster 'hpc'" in ask("EOS of gold", *options).error and accepted == []
    model.play(call("submit", document=GOLD), "Done.")
    ask("EOS of gold", "--executor", "hpc", "--yes")
    assert accepted[0].executor == "hpc"


def test_files_are_read_only_here_or_where_the_user_said(ask, model, accepted, tmp_path):
    outside = tmp_path / "outside.cif"
    bulk("Au").write(outside)
    bulk("Au").write(".hidden.cif")
    Path("link.cif").symlink_to(outside)
    for name in (str(outside), "../outside.cif", "../*.cif", "link.cif", ".hidden.cif"):
        model.play(call("submit", document=document(file=name)), "Done.")
        assert ask("Relax gold").status == 2 and accepted == []
    model.play(call("submit", document=document(file=str(outside))), "Done.")
    ask(f"Relax {outside}")
    assert len(accepted) == 1


def test_the_model_has_no_shell_and_writes_only_exports(ask, model, project, tmp_path):
    job = project.run("structure", "Cu")["structure"].id
    Path("mine.xyz").write_text("my own text")
    model.play(
        together(
            call("execute", command="touch made"),
            call("write_file", file_path="/made", content=""),
            call("task", description="touch made", subagent_type="general-purpose"),
            call("read_file", file_path=str(Path("mine.xyz").absolute())),
            call("export", ids=[job], path="mine.xyz"),
            call("export", ids=[job], path="../escape.xyz"),
        ),
        "Done.",
    )
    reply = ask(f"Export {job} to mine.xyz")
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert offered == {"read_file", "submit", "wait", "results", "list_flows", "plot", "export", "describe"}
    assert (
        reply.files
        == [str(project.path / "exports" / "escape.xyz")]
        == [last_report(model.requests[1])["files"][0]]
    )
    assert [path.name for path in Path().iterdir()] == ["mine.xyz"] and Path(
        "mine.xyz"
    ).read_text() == "my own text"
    assert b"my own text" not in model.traffic[1]


def test_a_model_that_never_stops_is_stopped(ask, model):
    model.play(*[call("list_flows")] * 20)
    assert "no answer within 12 calls" in ask("Which flows are there?").answer and len(model.traffic) == 12
