"""The layout that CONTRIBUTING describes."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import verdet

SOURCE = Path(verdet.__file__).parent
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in MODULES else node.module


def test_no_imports_go_in_a_circle_but_for_the_display_of_a_result():
    graph = {name: (MODULES.keys() & imported(path)) - {"verdet"} for name, path in MODULES.items()}
    graph["verdet.results.result"] -= {name for name in MODULES if name.startswith("verdet.present")}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()


def test_a_folder_can_be_taken_in_at_a_glance():
    assert max(len(list(path.parent.glob("*.py"))) for path in MODULES.values()) <= 15
