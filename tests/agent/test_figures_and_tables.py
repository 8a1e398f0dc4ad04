"""Plots of columns, the report, tables and sites, and how their numbers are traced in an answer."""

import json
import re
from pathlib import Path

import pytest

from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.agent.toolbox.catalogue import call_tool
from atomatic_wf.agent.toolbox.reports import as_text
from atomatic_wf.agent.toolbox.tools import Toolbox
from tests.agent.scripted import call, document, last_report

pytestmark = pytest.mark.slow


def on_the_flow(tool, key="id", **arguments):
    def reply(body):
        first = json.loads(next(m["content"] for m in body["messages"] if m["role"] == "tool"))
        return call(tool, **{key: [first["flow_id"]] if key == "ids" else first["flow_id"]}, **arguments)

    return reply


def test_a_plot_with_a_fit_goes_where_the_user_said_and_its_numbers_are_traced(ask, model, project):
    def quote_the_fit(body):
        return "C44 has a " + last_report(body)["fits"][1]["text"].partition(": ")[2] + ", or 9.87 GPa."

    model.play(
        call("submit", document=document("elastic", formula="Cu", pressure=[0, 5, 10])),
        on_the_flow("plot", path="cij.pdf", x="pressure_GPa", y="C11_GPa,C44_GPa", fit="linear"),
        quote_the_fit,
    )
    reply = ask("Plot C11 and C44 of Cu against pressure with a line, and save it as cij.pdf.")
    assert [path.name for path in Path().iterdir()] == ["cij.pdf"] and not (project.path / "plots").exists()
    assert reply.untraced == ["9.87 GPa"] and "Linear fit of C11 against pressure, 3 points" in reply.answer
    assert {"slope", "intercept"} <= {source["quantity"] for source in reply.sources}
    assert all("fit of C44" in source["method"] for source in reply.sources)


def test_files_follow_the_rules_and_a_named_plot_is_one_file(project):
    flow = project.run("eos", "Cu", "Ag")
    toolbox = Toolbox(project, AgentSettings(), named_paths=frozenset(["both.png", "for_anna.html"]))
    columns = {"x": "formula", "y": "bulk_modulus_GPa"}
    assert call_tool(toolbox, "plot", {"id": flow.id, "path": "both.png"})["files"] == [
        str(Path("both.png").absolute())
    ]
    assert (
        "overwrites nothing"
        in call_tool(toolbox, "plot", {"id": flow.id, "path": "both.png", **columns})["error"]
    )
    unnamed = call_tool(toolbox, "plot", {"id": flow.id, "path": "../b.png", **columns})
    assert unnamed["files"] == [str(project.path / "plots" / "b.png")]
    call_tool(toolbox, "export", {"ids": [flow.id], "path": "for_anna.html"})
    assert "134.5" in Path("for_anna.html").read_text()
    assert sorted(path.name for path in Path().iterdir()) == ["both.png", "for_anna.html"]


def test_a_table_over_a_flow_is_compact_and_each_job_is_a_source_once(ask, model):
    def quote_the_table(body):
        table = last_report(body)["results"]
        rows = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
        assert (table["step"], len(rows)) == ("eos", 15)
        assert [row["state"] for row in rows[-5:]] == ["skipped"] * 5
        cited = f"{{{{{rows[0]['job_id']}.bulk_modulus_GPa}}}} and {{{{{rows[0]['job_id']}.a_A}}}}"
        return f"Copper has {cited}, and silver at 4 GPa has {rows[9]['bulk_modulus_GPa']:.2f} GPa."

    written = document("eos", formula=["Cu", "Ag", "Si"], pressure=[0, 1, 2, 3, 4], calculator="emt")
    fields = ["formula", "pressure_GPa", "bulk_modulus_GPa", "eos.a_A"]
    model.play(call("submit", document=written), on_the_flow("results", fields=fields), quote_the_table)
    reply = ask("B of Cu, Ag and Si up to 4 GPa")
    assert reply.untraced == [] and [source["formula"] for source in reply.sources] == ["Cu", "Cu", "Ag"]
    copper, silver = re.search(r"Sources:\n((?:  .*\n)+)", reply.answer)[1].splitlines()
    assert copper == f"  {reply.sources[0]['job_id']}  Cu (Fm-3m), eos with emt: bulk modulus, a"
    assert "Ag (Fm-3m) at 4 GPa, eos with emt: bulk modulus = " in silver


def test_sites_show_the_shells_of_fcc_in_bounded_space(ask, model, project):
    steps = [
        {"task": "structure", "formula": "Cu", "a_A": 3.6},
        {"task": "supercell", "structure": "structure", "repeat": [8, 8, 8]},
        {"task": "substitute", "structure": "supercell", "element": "Ni", "sites": [100]},
    ]
    job = project.submit({"steps": steps}).wait()["substitute"]
    toolbox = Toolbox(project, AgentSettings())
    report = call_tool(toolbox, "sites", {"id": job.id, "first": 100})
    assert report["elements"] == {"Cu": "0-99,101-511", "Ni": "100"} and len(as_text(report)) < 2000
    shells = report["sites"][0]["neighbours"]
    assert [(shell["count"], shell["distance_A"]) for shell in shells] == [
        (12, [2.546]),
        (6, [3.6]),
        (24, [4.409]),
    ]
    nearest = shells[0]["sites"]["Cu"]
    assert job.atoms.get_distances(100, nearest, mic=True) == pytest.approx([3.6 / 2**0.5] * 12)
    assert "0 to 511" in call_tool(toolbox, "sites", {"id": job.id, "first": 512})["error"]

    model.play(call("sites", id=job.id, first=100), f"Site {nearest[-1]} is 2.55 Å from the nickel.")
    reply = ask("Which site is next to the nickel?")
    assert reply.untraced == [] and [source["job_id"] for source in reply.sources] == [job.id]
