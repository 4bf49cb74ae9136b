"""What import-linter cannot say: which names plugins use, and what the core may not know."""

import ast
import re
from pathlib import Path

import zoo
from zoo import registry

ROOT = Path(__file__).parents[1]
CORE = sorted((ROOT / "zoo").rglob("*.py"))


def nodes(files):
    for file in files:
        yield from ((file, node) for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))))


def test_bundled_plugins_import_only_documented_names():
    documented = {("zoo", name) for name in zoo.__all__}
    for row in (ROOT / "docs/api.md").read_text(encoding="utf-8").splitlines():
        if module := re.match(r"\| `(zoo\.[\w.]+)` \|", row):
            documented |= {(module[1], name) for name in re.findall(r"`(\w+)", row)}
    used = {
        (node.module, name.name)
        for _, node in nodes((ROOT / "plugins").rglob("*.py"))
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "zoo"
        for name in node.names
    }
    assert len(used) > 50
    assert sorted(used - documented) == []


def test_the_core_reaches_into_no_other_object():
    private = [
        f"{file.name}: {ast.unparse(node)}"
        for file, node in nodes(CORE)
        if isinstance(node, ast.Attribute) and re.fullmatch(r"_[a-z]\w*", node.attr)
        if re.search(r"model|captioner|loaded", ast.unparse(node.value))
    ]
    assert private == []


def test_the_core_names_no_plugin():
    kinds = ("model", "recipe", "feature", "reward", "metric", "dataset")
    plain_words = {"facts"}
    names = {name for kind in kinds for name in registry.names(kind)} - plain_words
    named = [
        f"{file.name}: {node.value}"
        for file, node in nodes(file for file in CORE if "scaffold" not in file.parts)
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert named == []
