import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "atomatic_wf"
LAYERS = [
    {"errors", "limits", "config", "plain", "text", "units"},
    {"store"},
    {"states"},
    {"engine"},
    {"structures"},
    {"calculators"},
    {"tasks"},
    {"documents"},
    None,  # the API: every other module at the top
    {"cli", "agent", "report", "__main__"},
]


def layer(name):
    return next((level for level, names in enumerate(LAYERS) if name in (names or ())), LAYERS.index(None))


def test_imports_only_go_down():
    imports = set()
    for path in PACKAGE.rglob("*.py"):
        importer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("atomatic_wf."):
                imports.add((importer, node.module.split(".")[1]))
    assert ("tasks", "calculators") in imports
    assert [(a, b) for a, b in imports if a != "__init__" and layer(a) < layer(b)] == []
