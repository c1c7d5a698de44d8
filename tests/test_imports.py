import ast

import pytest

from scevae_cli.settings import PACKAGE

# A part may import only from itself and from the lines below its own.
LAYERS = [
    "cli __init__",
    "reproduce notebook",
    "pooling",
    "maps",
    "experiment",
    "analysis",
    "report",
    "runs",
    "effects",
    "models interventions",
    "data",
    "settings seeds",
    "errors",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}


def imports():
    """Each part of the package with each module that it imports, also inside functions."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((part, f"{prefix}{alias.name}".split(".")) for alias in node.names)


def test_imports_run_one_way():
    edges = {(part, module[1]) for part, module in imports() if module[0] == "scevae_cli"}
    assert ("cli", "experiment") in edges
    assert not {(a, b) for a, b in edges if a != b and DEPTH[a] >= DEPTH[b]}


def test_only_the_command_knows_hydra():
    assert {part for part, module in imports() if module[0].startswith("hydra")} == {"cli"}


def test_one_module_uses_hydras_internals():
    users = [path.name for path in PACKAGE.rglob("*.py") if b"hydra._internal" in path.read_bytes()]
    assert users == ["hydra_private.py"]


@pytest.mark.parametrize("model", ["paper", "tsdeconf"])
def test_a_models_modules_do_not_import_from_the_package_that_imports_them(model):
    folder = PACKAGE / "models" / model
    modules = {path.stem for path in folder.glob("*.py")}
    taken = {module[3] for _, module in imports() if module[1:3] == ["models", model]}
    assert taken <= modules
