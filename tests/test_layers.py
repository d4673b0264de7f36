"""Imports go one way, and the light commands stay light."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import darapti

ROOT = Path(darapti.__file__).parent


def imports(file):
    nodes = (node for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    modules = (node.module for node in nodes if isinstance(node, ast.ImportFrom))
    return {module.split(".")[1] for module in modules if module.startswith("darapti.")}


def test_no_two_packages_need_each_other_and_the_engine_needs_none():
    needs = {
        package.name: set().union(*map(imports, package.rglob("*.py"))) - {package.name}
        for package in ROOT.iterdir()
        if (package / "__init__.py").exists()
    }
    order = list(TopologicalSorter(needs).static_order())
    assert order.index("stimuli") < order.index("asking") < order.index("api")
    assert not needs["engine"] & needs.keys()


def test_what_needs_no_model_imports_no_torch():
    verbs = "darapti.check, darapti.items, darapti.score, darapti.report, darapti.evaluate"
    code = f"import sys, darapti, darapti.cli; {verbs}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
