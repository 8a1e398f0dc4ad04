"""The tutorial's own document, commands and Python, in its order."""

import csv
import re
import shlex
from pathlib import Path

TUTORIAL = Path(__file__).parent.parent / "docs" / "tutorial.md"


def test_tutorial(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ids = {}

    def filled(text):
        return re.sub(r"\b(FLOW|JOB)\b", lambda name: ids[name[0]], text)

    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "yaml":
            Path("study.yaml").write_text(block)
        elif language == "python":
            exec(filled(block), {})
        for line in block.splitlines() if language == "sh" else []:
            printed = cli(*shlex.split(filled(line))[1:]).stdout
            if "--wait" in line:
                ids["FLOW"] = re.search(r"Flow (\w+)", printed)[1]
            if "--sort" in line:
                ids["JOB"] = printed.splitlines()[1].split()[0]

    stiff = list(csv.DictReader(Path("stiff.csv").read_text().splitlines()))
    assert 0 < len(stiff) < 6 and all(float(row["bulk_modulus_GPa"]) > 145 for row in stiff)
    assert "0.75" in capsys.readouterr().out
    assert len(list(Path("plots").glob("*.png"))) == 6 and "Au" in Path("best.cif").read_text()
    assert 'id="trends"' in Path("report.html").read_text()
