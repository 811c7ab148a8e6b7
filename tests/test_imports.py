"""Imports run one way."""

import ast
import graphlib
import pathlib

ROOT = pathlib.Path(__file__).parent.parent
ORDER = """
    _utils io data metrics features layers optimizers _distribute models serving evaluation explain
    training datasets integrations
"""
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "tfctr").rglob("*.py")
}


def imports(module):
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found & MODULES.keys()


def test_no_module_is_in_a_cycle():
    order = graphlib.TopologicalSorter({module: imports(module) for module in MODULES})
    assert set(order.static_order()) == MODULES.keys()


def test_a_package_imports_only_those_before_it():
    ranks = {f"tfctr.{name}": rank for rank, name in enumerate(ORDER.split())}

    def rank(module):
        return ranks.get(".".join(module.split(".")[:2]), len(ranks))

    assert [(a, b) for a in MODULES for b in imports(a) if rank(b) > rank(a)] == []
