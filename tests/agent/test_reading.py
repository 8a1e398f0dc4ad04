import random
from pathlib import Path

import pytest

from atomatic_wf.agent.planners.english.reading import read_request
from atomatic_wf.agent.planners.english.request import in_context


def read(*turns):
    return in_context(read_request(text, Path.cwd(), lambda word: word == "jabcdefghijk") for text in turns)


@pytest.mark.parametrize(
    ("text", "materials"),
    [
        ("EOS of Gold, au and AU", ["Au"]),
        ("relax aluminium and aluminum", ["Al"]),
        ("gallium arsenide and gaas and AsGa", ["GaAs"]),
        ("\ufeffEOS\tof Cu₃Au", ["Cu3Au"]),
        ("TiN and tin", ["TiN", "Sn"]),
        ("EOS of Co", ["Co"]),
        ("EOS of CO", ["CO"]),
        ("EOS of W and In", ["W", "In"]),
        ("In copper, what is C44? I need B0 as a CSV, OK?", ["Cu"]),
        ("copper's bulk modulus at 0 K", ["Cu"]),
        ("does that lead to a softer nickel", ["Ni"]),
        ("No, I can be nice", []),
        ("fcc and hcp copper", ["fcc Cu", "hcp Cu"]),
        ("fcc Cu and body-centred cubic Fe", ["fcc Cu", "bcc Fe"]),
        ("Cu and Ag in the hcp structure", ["hcp Cu", "hcp Ag"]),
        ("silicon in the diamond structure", ["diamond Si"]),
        ("MgO in the NaCl structure", ["rocksalt MgO"]),
        ("diamond and graphite", ["C", "graphite C"]),
        ("silver instead of gold", ["Ag"]),
        ("copper oxide, indium tin oxide and a Cu-Au alloy", []),
    ],
)
def test_materials(text, materials):
    assert [str(material) for material in read(text).materials] == materials


@pytest.mark.parametrize(
    ("text", "pressures"),
    [
        ("at 10GPa", [10]),
        ("at -2 GPa", [-2]),
        ("at 1e-3 gpa", [0.001]),
        ("under 50 kbar", [5]),
        ("at 0, 10 and 20 GPa", [0, 10, 20]),
        ("from 0 to 1 GPa in steps of 0.5", [0, 0.5, 1]),
        ("as a function of pressure from 0 to 20 GPa", [0, 5, 10, 15, 20]),
        ("at ambient pressure and 5 GPa", [0, 5]),
        ("at 20 GPa, not 10 GPa", [20]),
        ("is it above 100 GPa?", []),
        ("compare with the measured 167 GPa", []),
    ],
)
def test_pressures(text, pressures):
    assert read(f"bulk modulus of Cu {text}").pressures == pressures


def test_files_ids_and_outputs_are_told_apart():
    Path("data.quartz").touch()
    request = read(
        "relax 'my dir/a b.cif', data.quartz, runs/*.xyz and jabcdefghijk, and save it to out.cif."
    )
    assert request.files == ["my dir/a b.cif", "data.quartz", "runs/*.xyz"]
    assert (request.ids, request.outputs, request.unread) == (["jabcdefghijk"], ["out.cif"], [])


def test_a_follow_up_inherits_and_a_new_request_does_not():
    first = "EOS of gold with DFT at 5 GPa"
    same = read(first, "thanks", "now the same for silver")
    assert (str(*same.materials), same.calculators, same.pressures) == ("Ag", ["espresso"], [5])
    assert same.properties == [("eos",)]
    fresh = read(first, "Phonons of silver")
    assert (fresh.calculators, fresh.pressures) == ([], [])
    assert read(first, "again with EMT").calculators == ["emt"]
    assert read("Use DFT from now on", "EOS of gold").calculators == ["espresso"]
    assert read(first, "take 13 volumes").asks_for_work
    assert not read(first, "Tell me a joke").asks_for_work


def test_any_text_can_be_read():
    words = "gold Cu hcp not or (111) surface 10 GPa to ' - , ~x/ a.cif alloy oxide 1e99 In graphite with * é"
    pieces = [*words.split(), "\0", "9" * 400, "\n"]
    generator = random.Random(0)
    for _ in range(400):
        text = generator.choice([" ", ""]).join(generator.choices(pieces, k=8))
        assert all(material.formula for material in read(text).materials)


@pytest.mark.parametrize(
    ("text", "potential"),
    [
        ("relax Ni with Ni.adp", "Ni.adp"),
        ("relax Si with Si.tersoff.modc.", "Si.tersoff.modc"),
        ("relax Si with 1988_Si(B).tersoff", "1988_Si(B).tersoff"),
        ("relax Sn with in/Sn.library and in/Sn.parameter", "in/Sn.parameter"),
        ("relax TiC with TiC.meam and library.meam", "TiC.meam"),
        ("relax Cu with the EAM potential cuu6.txt", "cuu6.txt"),
        ("relax Cu using cuu6.txt as the potential", "cuu6.txt"),
    ],
)
def test_a_potentials_file(text, potential):
    request = read(text)
    assert (request.potential, request.calculators, request.files) == (potential, ["lammps"], [])
    assert not request.obstacles and not request.unread
