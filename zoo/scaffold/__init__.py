"""`zoo plugin new`: a working distribution, filled in from the templates beside this file."""

import re
from pathlib import Path
from string import Template

from zoo import outputs, registry
from zoo.errors import ZooError, suggest
from zoo.files import write_text

_TEMPLATES = Path(__file__).parent / "templates"


def _check(name: str, kind: str) -> None:
    if kind not in registry.COMPONENTS:
        raise ZooError(f"There is no kind {kind!r}. {suggest(kind, registry.COMPONENTS)}")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise ZooError(
            f"{name!r} cannot name a plugin. Use lower-case letters, digits and hyphens, as in "
            f"my-{kind}. Choose the folder with --out."
        )
    for each in (kind, "recipe"):
        if name in registry.names(each):
            source = registry.find(each, name).source
            raise ZooError(f"{source} already has the {each} {name!r}. Choose another name.")
    if name.removeprefix("zoo-").removeprefix("zoo_") == "plugins":
        raise ZooError("The package zoo_plugins holds the bundled plugins. Choose another name.")


def create(name: str, kind: str, folder: Path) -> None:
    """Write a distribution with one component, a recipe that uses it, a test and a README."""
    _check(name, kind)
    key, module = name.replace("-", "_"), kind.replace("-", "_")
    package = "zoo_" + key.removeprefix("zoo_")
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "key": key,
        "package": package,
        "distribution": package.replace("_", "-"),
        "Class": "".join(map(str.title, f"{key.removesuffix(f'_{module}')}_{module}".split("_"))),
        "data": name if kind == "dataset" else registry.default("dataset"),
    }
    if values["Class"] == "RecurrentDecoder":  # The name of its own base class.
        values["Class"] = "My" + values["Class"]
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"tests/test_{key}.py": "test.py",
        f"{package}/__init__.py": "hook.py",
        f"{package}/{module}.py": f"{module}.py",
        f"{package}/recipes/{name}.toml": f"{module}.toml",
    }
    if kind == "dataset":
        files[f"{package}/sample/{name}.json"] = "sample.json"
    if kind == "phase-model":  # It trains on no captions.
        files["README.md"], files[f"tests/test_{key}.py"] = (
            f"{module}_{name}" for name in ("README.md", "test.py")
        )
    with outputs.new_folder(folder) as staged:
        for target, template in files.items():
            text = (_TEMPLATES / f"{template}.in").read_text(encoding="utf-8")
            write_text(staged / target, Template(text).substitute(values))
