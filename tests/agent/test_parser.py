"""With no model, through the CLI, the real graph and the real tools."""

import io
import shlex
from pathlib import Path

import pytest
from ase.build import bulk


def test_the_equation_of_state_of_gold(ask, project):
    reply = ask("Plot the equation of state of gold")
    eos = reply.flows[0]["results"][-1]
    assert (reply.status, reply.model, reply.usage["model_calls"]) == (0, None, 0)
    assert eos["output"]["bulk_modulus_GPa"] == pytest.approx(173.7, abs=0.3)
    for part in (
        "a = 4.056 Å",
        "B = 173.",
        eos["job_id"],
        "within 5 % of experiment for the bulk modulus",
        "fcc",
        "built-in parser",
    ):
        assert part in reply.answer
    assert Path(*reply.files).read_bytes().startswith(b"\x89PNG")
    origin = {"thread_id": reply.thread_id, "request": "Plot the equation of state of gold", "model": None}
    assert project.flows()[0].origin == origin


def test_chat_remembers_and_its_thread_reads_back(atomatic, project, monkeypatch):
    lines = [
        "Elastic constants of copper at 10 GPa",
        "what was C11?",
        "now the same for silver",
        "save it to ag.xyz",
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join([*lines, "Tell me a joke", "exit"])))
    status, (copper, recalled, silver, saved, joke), steps = atomatic("chat")
    assert status == 0 and "→ submit" in steps and "error" in joke
    assert "219." in recalled["answer"] and recalled["flows"][0]["flow_id"] == copper["flows"][0]["flow_id"]
    relaxed = silver["flows"][0]["results"][1]
    assert (relaxed["formula"], round(relaxed["output"]["pressure_GPa"], 1)) == ("Ag", 10)
    assert "Ag" in Path(*saved["files"]).read_text() and len(project.flows()) == 2

    [listed] = atomatic("threads")[1]
    turns = atomatic("threads", listed["thread_id"][:6])[1]["turns"]
    assert [turn["request"] for turn in turns[:4]] == lines and turns[0]["answer"] == copper["answer"]


def test_submit_returns_an_id_and_a_job_can_be_built_on(ask, project):
    reply = ask("Submit a relaxation of nickel at 5 GPa")
    flow = project.flow(reply.flows[0]["flow_id"])
    assert (
        reply.status == 0
        and f"atomatic wait {flow.id}" in reply.answer
        and " = " not in reply.answer.split("Note")[0]
    )
    job = flow.wait()["relax"].id
    [eos] = ask(f"EOS from job {job}").flows[0]["results"]
    assert eos["output"]["volume_per_atom_A3"] == pytest.approx(
        flow["relax"].output["volume_per_atom_A3"], rel=1e-3
    )
    assert flow.id in ask("list my flows").answer


@pytest.mark.parametrize(
    ("request_text", "a_A"),
    [("Band gap of GaAs at a = 5.7 Å", 5.7), ("Band gap of GaAs as given", None)],
)
def test_a_cell_may_stay_as_given(ask, accepted, request_text, a_A):
    ask(request_text)
    structure, bands = accepted[0].steps
    assert (structure.parameters.get("a_A"), bands.task) == (a_A, "bands")


def test_a_bad_material_among_several_is_reported(ask):
    reply = ask("Relax Cu and Si with EMT")
    assert reply.status == 1 and "Cu relax" in reply.answer and "Failed, Si" in reply.answer


@pytest.mark.parametrize(
    ("request_text", "steps"),
    [
        ("Submit an elastic DFT workflow for GaAs.", {("GaAs", "elastic", "espresso", 0)}),
        ("bulk modulus and C44 of Ni", {("Ni", "elastic", "emt", 0)}),
        ("phonons of Al at 2 GPa", {("Al", "phonons", "emt", 2)}),
        ("vacancy formation energy in Pt", {("Pt", "vacancy", "emt", 0)}),
        ("surface energy of Au(111)", {("Au", "surface", "emt", 0)}),
        ("formation energy of Cu3Au by EMT", {("Cu3Au", "formation_energy", "emt", 0)}),
        (
            "Hey, I was wondering if you could get the Debye temperature of Cu in K? Thanks a lot!",
            {("Cu", "elastic", "emt", 0)},
        ),
        ("EOS and band structure of Al", {("Al", "eos", "espresso", 0), ("Al", "bands", "espresso", 0)}),
        ("Band gap of Si", {("Si", "bands", "gpaw", 0)}),
        ("PBE band gap of Si", {("Si", "bands", "espresso", 0)}),
        ("Effective masses of GaAs", {("GaAs", "bands", "gpaw", 0)}),
        ("Work function of Al(111)", {("Al", "surface", "espresso", 0)}),
        ("Charge transition levels of the oxygen vacancy in MgO", {("MgO", "vacancy", "espresso", 0)}),
        ("Band structure and DOS of monolayer MoS2. Is the gap direct?", {("MoS2", "bands", "gpaw", 0)}),
        ("phonon band structure and phonon DOS of Al", {("Al", "phonons", "emt", 0)}),
        ("Born charges of MgO at 10 GPa", {("MgO", "dielectric", "espresso", 10)}),
        ("static dielectric constant of NaCl", {("NaCl", "phonons", "espresso", 0)}),
        ("highest frequency of Ni", {("Ni", "phonons", "emt", 0)}),
        ("EOS of Cu with EMT and DFT", {("Cu", "eos", "emt", 0), ("Cu", "eos", "espresso", 0)}),
        ("EOS of fcc and hcp Cu and Ag", {("Cu", "eos", "emt", 0), ("Ag", "eos", "emt", 0)}),
    ],
)
def test_plans(ask, accepted, request_text, steps):
    ask(request_text)
    [submission] = accepted  # with no --yes, so each is under the default cost
    found = {(s.formula, s.task, s.calculator, s.pressure_GPa) for s in submission.steps}
    assert {step for step in found if step[1] not in ("structure", "relax")} == steps


@pytest.mark.parametrize(
    ("request_text", "named"),
    [
        ("Tell me a joke", "names no element"),
        ("Compute an equation of state", "names no element"),
        ("gold", "names no property"),
        ("EOS of gold at 300 K", "300 K"),
        ("EOS of gold without relaxing", "no relax step"),
        ("Band gap of Si and Ge at a = 5.431 Å", "one material at a time"),
        ("Band gap of Si at 5 GPa, as given", "no relax step"),
        ("Do not compute the EOS of gold", "not"),
        ("EOS of gold and sliver", "sliver"),
        ("EOS and hardness of Si", "hardness"),
        ("Optical gap of Si", "Optical gap"),
        ("Band gap of germanium with EMT", "EMT"),
        ("EOS of copper oxide", "formula"),
        ("EOS of the gold surface", "surface"),
        ("Elastic constants of a gold wire", "gold wire"),
        ("Bulk modulus of gold versus pressure", "pressure"),
        ("EOS of gold with VASP", "vasp"),
        ("EOS of gold from 20 to 0 GPa", "rising"),
        ("EOS of Cu and Al with the Zhou potential", "one formula"),
        ("Voltage of LiFePO4 against sodium", "against"),
        ("EOS of silicon with EMT", "EMT"),
        ("EOS of Cu with EMT and Al with DFT", "belong together"),
        ("EOS of gold at 1,5 GPa", "1,5"),
        ("Lattice constant and heat capacity of gold at 300 K", "300 K"),
        ("Heat capacity of Cu at 100 K and Ag at 300 K", "belong together"),
        ("Lattice constant of gold in eV", "given in eV"),
        ("Vacancy energy in Cu and in K", "given in K"),
        ("Lattice energies of NaCl", "energies"),
        ("Lowest energies of Cu", "Lowest"),
        ("EOS of missing.cif", "missing.cif"),
        ("EOS of CO", "CO is a cluster or molecule"),
    ],
)
def test_a_refusal_names_its_cause_and_submits_nothing(ask, project, request_text, named):
    reply = ask(request_text)
    assert (reply.status, reply.flows, project.flows()) == (2, [], [])
    assert named in reply.error and "Leave that out" not in reply.error


@pytest.mark.parametrize(
    ("request_text", "parts"),
    [
        ("Heat capacity of Al at 100 K", ["Al phonons [emt]: heat capacity = 14.", "T = 100 K"]),
        ("What's the density of silver at 10 GPa?", ["Ag relax [emt]: density = 11.", "at 10 GPa"]),
        (
            "Which is stiffer, copper or nickel?",
            ["From the highest Young's modulus down: Ni", "227.1 GPa; Cu"],
        ),
        ("Which has the larger C44, Cu or Al?", ["From the highest C44 down: Cu", "36.2 GPa"]),
        ("Can you quickly get me the cohesive energy of Cu, in kJ/mol? Thanks!", ["Cu coh", "339.3 kJ/mol"]),
        ("Compare the energies of fcc and bcc Cu by EMT", ["Of those tried, Cu relax_fcc", "0.032"]),
        ("Compare the energies of Cu and Ag", ["Total energies of unlike compositions"]),
        ("Bulk modulus of Al", ["Al eos", "Measured: bulk modulus = 77.14 GPa"]),
        ("Bulk modulus of Au versus experiment", ["Au eos", "Measured: bulk modulus = 182.0 GPa"]),
        (
            "Space group and bond length of mg.cif? Don't relax it.",
            ["Mg structure: space group = 194", "3.198"],
        ),
    ],
)
@pytest.mark.slow
def test_the_answer_starts_with_what_was_asked(ask, request_text, parts):
    bulk("Mg").write("mg.cif")
    reply = ask(request_text)
    assert reply.status == 0 and reply.answer.startswith(parts[0]) and parts[-1] in reply.answer
    assert {source["job_id"] for source in reply.sources} >= {reply.flows[0]["results"][-1]["job_id"]}


def test_a_dry_run_and_dft_for_phases(real_defaults, ask, project):
    reply = ask("Compare the energies of fcc, bcc and hcp Cu", "--dry-run")
    assert (reply.status, reply.flows, project.flows()) == (0, [], [])
    assert [step["calculator"] for step in reply.plans[0]["steps"] if step["task"] == "relax"] == [
        "espresso"
    ] * 3


@pytest.mark.parametrize(
    ("request_text", "command"),
    [
        ("elastik constants of hcp gold at 0 and 5 GPa", "elastic Au --set structure.prototype=hcp"),
        ("How hard is it to squeeze silver?", "eos Ag"),
        ("Phonons of Al at 100 K on a fine grid, by fast DFT", "phonons Al --calc espresso"),
    ],
)
def test_the_nearest_command_is_one_that_runs(ask, atomatic, request_text, command):
    line = next(line for line in ask(request_text).error.splitlines() if "atomatic run" in line)
    assert line.strip().startswith(f"atomatic run {command}")
    assert atomatic(*shlex.split(line)[1:], "--dry-run")[0] == 0


def test_reading_threads_creates_no_project(atomatic, project):
    assert atomatic("threads")[:2] == (0, [])
    assert atomatic("threads", "t123456")[0] == 2
    assert not project.path.exists()


@pytest.mark.parametrize(
    ("request_text", "setting", "is_on"),
    [
        ("Relax graphite with DFT", "dispersion", True),
        ("Relax graphite without dispersion", "dispersion", False),
        ("Relax graphite with DFT, no D3", "dispersion", False),
        ("What is the band gap of NiO?", "hubbard_U_eV", True),
        ("What is the band gap of NiO without a Hubbard U?", "hubbard_U_eV", False),
        ("Relax NiO with DFT without +U", "hubbard_U_eV", False),
    ],
)
def test_a_default_of_the_method_can_be_turned_off(ask, accepted, request_text, setting, is_on):
    ask(request_text)
    assert bool(accepted[0].steps[-1].settings[setting]) == is_on
