"""Raw files, curves, tables, figures and cells."""

import csv
import json
import os

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.io import read
from pytest import approx

from atomatic_wf import InputError, Project
from atomatic_wf.present.trends import trend_figure
from atomatic_wf.report import write_report
from tests.engine.test_durability import fill

MORSE = """[calculators.morse]
factory = "ase.calculators.morse:MorsePotential"
arguments = {epsilon = 0.3429, r0 = 2.866, rho0 = 3.894, rcut1 = 2.5, rcut2 = 3.0}
"""


@pytest.fixture(scope="module")
def metals(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("metals"))
    steps = [{"task": "structure", "formula": ["Cu", "Ag"]}, {"task": "relax", "structure": "structure"}]
    steps += [{"task": task, "structure": "relax"} for task in ("eos", "elastic")]
    steps += [{"task": task, "structure": "relax", "supercell": 2} for task in ("phonons", "vacancy")]
    steps += [{"task": "surface", "structure": "relax", "miller": ["111", "100"], "thickness_A": 8}]
    project.submit({"steps": steps}).wait()
    flow = project.submit({"steps": steps}).wait()  # all of it reused, so that every export follows that link
    assert flow.state == "finished" and all(result.cached for result in flow.results)
    return project, flow, {(result.task, result.formula): result for result in flow.results}


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_files_give_each_calculation_behind_a_result(metals, cli, tmp_path):
    project, _, results = metals
    eos = results["eos", "Cu"]
    folders = cli("files", eos.id, "-o", "raw", "--project", project.path).stdout.split()
    assert len(folders) == 7 and "001-relax-relaxation-j" in folders[0]
    outputs = [json.loads((tmp_path / folder / "output.json").read_text()) for folder in folders]
    assert sorted(output["energy_eV"] for output in outputs) == approx(
        sorted(eos.output["energies_per_atom_eV"])
    )
    assert "energy (eV)" in (tmp_path / folders[0] / "ase.log").read_text()
    with pytest.raises(InputError, match="No finished calculation"):
        project.files(results["structure", "Cu"].id, tmp_path / "none")


def test_curves(metals, tmp_path):
    project, flow, results = metals
    project.export(results["eos", "Cu"].id, path := tmp_path / "curve.csv", curve=True)
    volumes = [float(row["volume_per_atom_A3"]) for row in rows_of(path)]
    assert volumes == results["eos", "Cu"].output["volumes_per_atom_A3"]
    project.export(flow.id, path, curve="thermal")
    assert [row["series"] for row in rows_of(path) if row["temperature_K"] == "300.0"] == ["Cu", "Ag"]
    project.export(results["phonons", "Cu"].id, path, curve="bands")
    at_x = next(row for row in rows_of(path) if row["label"] == "X")
    assert float(at_x["branch_3_THz"]) == results["phonons", "Cu"].output["frequencies_THz"]["X"][2]
    with pytest.raises(InputError, match="Choose from: points, bands, dos, thermal"):
        project.export(flow.id, path, curve="nothing")


def test_slabs_and_defect_cells(metals, tmp_path):
    project, _, results = metals
    vacancy, surface, path = results["vacancy", "Cu"], results["surface", "Cu"], tmp_path / "cell.xyz"
    assert "bulk crystal" in project.export(vacancy.id, path)[0] and len(read(path)) == 1
    assert project.export(vacancy.id, path, cell=True) == [] and len(read(path)) == 31
    assert "--cell also takes: 100" in project.export(surface.id, path, cell=True)[0]
    project.export(surface.id, path, cell="100")
    slab = read(path)
    slab.calc = EMT()
    excess = slab.get_potential_energy() - len(slab) * results["relax", "Cu"].output["energy_per_atom_eV"]
    assert excess / 2 / slab.cell.area(2) * 16.0218 == approx(
        surface.output["surface_energy_J_m2"]["100"], abs=1e-3
    )
    assert np.abs(slab.get_forces()).max() < 2e-3


def test_tables_for_readers_keep_text_as_text_and_warnings_with_it(project, cli, tmp_path):
    bulk("Cu", "bcc", a=2.86).write(tmp_path / "a|b_$1%.xyz")
    bulk("Au").write(tmp_path / "gold.xyz")
    flow = project.run("elastic", tmp_path / "a|b_$1%.xyz", tmp_path / "gold.xyz")
    command = ["table", flow.id, "--where", "task=elastic", "--project", project.path, "--columns"]
    assert list(cli(*command, "formula,c44_gpa", "--json").value[1]) == ["formula", "C44_GPa"]
    assert "1 of these rows have warnings" in cli(*command, "formula").stderr
    assert "Did you mean" in cli(*command, "C44_GP", status=2).stderr
    for name in ("t.md", "t.tex"):
        cli(*command, "formula,file,C44_GPa", "-o", name)
    markdown, latex = ((tmp_path / name).read_text() for name in ("t.md", "t.tex"))
    assert (
        "| formula | file | C44 (GPa) |" in markdown and r"a\|b\_\$1%" in markdown and "| 47.0 |" in markdown
    )
    assert "| Cu [1] |" in markdown and "[1] The crystal is mechanically unstable" in markdown
    assert r"b{\_}{\$}1{\%}".replace("{", "").replace("}", "") in latex.replace("{", "").replace("}", "")
    assert latex.isascii() and "mechanically unstable" in latex


@pytest.mark.slow
def test_plots_of_several_results(metals, cli, tmp_path):
    project, flow, results = metals
    both = [results["eos", formula].id for formula in ("Cu", "Ag")]
    cli("plot", *both, "-o", "both.svg", "--project", project.path)
    picture = (tmp_path / "both.svg").read_text()
    assert "Cu: B = 134.5 GPa" in picture and "Ag: B = " in picture
    assert picture.count(both[0]) == 1 and f"jobs {both[0]}" in picture, "only in its metadata"
    assert results["eos", "Cu"].figure().get_suptitle() == "Equation of state: Cu (emt)"
    names = [path.name for path in project.plot(flow.id, tmp_path / "all.png")]
    assert names == ["all.png", *(f"all-{task}.png" for task in ("elastic", "phonons", "vacancy", "surface"))]


def test_trends_keep_unlike_energies_apart_and_their_legend_whole(project, isolated_settings):
    isolated_settings.write_text(MORSE)
    steps = [
        {"task": "structure", "formula": "Cu", "prototype": ["fcc", "bcc"]},
        {"task": "relax", "structure": "structure", "pressure_GPa": [0, 5]},
        {"task": "elastic", "structure": "relax"},
    ]
    results = project.submit({"calculator": ["emt", "morse"], "steps": steps}).wait().results
    relaxed, elastic = (
        trend_figure([r.stored for r in results if r.task == task]) for task in ("relax", "elastic")
    )
    assert "C44 (GPa)" in [axes.get_ylabel() for axes in elastic.axes]
    assert "lowest" in relaxed.axes[0].get_ylabel()
    assert 0 < max(max(line.get_ydata()) for line in relaxed.axes[0].lines) < 0.1
    relaxed.draw_without_rendering()
    legend = relaxed.legends[0]
    assert sorted(text.get_text() for text in legend.texts) == [
        "bcc, emt",
        "bcc, morse",
        "fcc, emt",
        "fcc, morse",
    ]
    assert relaxed.bbox.containsx(legend.get_window_extent().x1)


def test_energies_of_other_materials_share_no_axis(metals):
    figure = trend_figure([metals[2]["relax", formula].stored for formula in ("Cu", "Ag")])
    assert [axes.get_ylabel() for axes in figure.axes if "eV" in axes.get_ylabel()] == []


def test_two_flows_steps_of_one_name_stay_apart(project, tmp_path):
    flows = [project.run("relax", formula) for formula in ("Cu", "Ag")]
    assert write_report(flows, tmp_path / "report.html").read_text().count("<table>") == 4


@pytest.mark.parametrize("name", ["report.html", "t.csv", "t.tex", "x.h5", "x.yaml", "x.xyz", "x.png"])
def test_a_full_disk_leaves_the_earlier_file(metals, small_disk, name):
    project, _, results = metals
    result, path = results["eos", "Cu"], small_disk / name
    path.write_text("earlier")
    fill(small_disk / "ballast")
    write = {".html": lambda: write_report(result, path), ".png": lambda: result.plot(path)}
    with pytest.raises(InputError, match="No space"):
        write.get(path.suffix, lambda: project.export(result.id, path))()
    assert path.read_text() == "earlier" and len(list(small_disk.iterdir())) == 2


@pytest.mark.slow
def test_a_latin_1_file_name(project, cli, tmp_path):
    for name in (os.fsdecode(b"caf\xe9.xyz"), "plain.xyz"):
        bulk("Cu").write(tmp_path / name)
    flow_id = cli("run", "eos", "*.xyz", "--json", "--project", project.path).value["flow_id"]
    for name in ("t.csv", "t.json", "again.yaml"):
        project.export(flow_id, tmp_path / name)
    assert [row["file"] for row in rows_of(tmp_path / "t.csv")] == ["café.xyz", "plain.xyz"] * 3
    assert project.submit(tmp_path / "again.yaml").wait().state == "finished"
    project.plot(flow_id, tmp_path / "both.png")
    assert "café.xyz" in write_report(project.flow(flow_id), tmp_path / "r.html").read_text(encoding="utf-8")
