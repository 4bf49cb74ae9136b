"""The Python files of an export: the runtime, the rules that it shares with us, and the reader.

Files are copied whole. Only their imports change, to the copies under `zoo_runtime`.
"""

import ast
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from pathlib import PurePosixPath

from zoo.errors import ZooError
from zoo.interfaces import Portable

PACKAGE = "zoo_runtime"
AT_HAND = frozenset(sys.stdlib_module_names | {"numpy", "onnxruntime", "PIL"})
ABSENT = "zoo.export.runtime.absent"
SHARED = (
    "zoo._util.escaping",
    "zoo._util.words",
    "zoo.data.images",
    "zoo.data.scene",
    "zoo.errors",
    "zoo.export.runtime.",
    "zoo.facts.beliefs",
    "zoo.facts.grounding",
    "zoo.facts.parsing",
    "zoo.files",
    "zoo.interfaces.answers",
    "zoo.interfaces.portable",
    "zoo.limits",
    "zoo.model.captions",
)
"""Our modules that load with NumPy and Pillow alone."""


class Bundle:
    def __init__(self, portable: Portable) -> None:
        reader = portable.reader
        if "." in reader.__qualname__ or reader.__module__ == "__main__":
            raise ZooError("its reader must be a class at the top of a module that can be imported")
        self._plugin = reader.__module__.partition(".")[0]
        self._stand_ins: Mapping[str, str] = portable.stand_ins
        self.files: dict[PurePosixPath, str] = {}
        self.lacking: set[str] = set()
        """What the plugin's modules import, and the export does not have."""
        offered = {
            "Exported": "zoo.export.runtime.model.Exported",
            "main": "zoo.export.runtime.command.main",
            "Reader": f"{reader.__module__}.{reader.__name__}",
        }
        lines = (f"{self._import(dotted, name)}\n" for name, dotted in offered.items())
        self.files[PurePosixPath(PACKAGE, "__init__.py")] = "".join(lines)
        for folder in {folder for file in self.files for folder in file.parents[:-1]}:
            self.files.setdefault(folder / "__init__.py", "")

    def _travels(self, module: str) -> bool:
        return module.startswith(SHARED) or module.partition(".")[0] == self._plugin

    def _import(self, dotted: str, local: str) -> str | None:
        """Copy the file that holds a dotted name, and return the line that imports the copy."""
        origin, _, name = self._stand_ins.get(dotted, dotted).rpartition(".")
        if origin.partition(".")[0] not in ("zoo", self._plugin):
            return None
        value = getattr(__import__(origin, fromlist=[name]), name, None)
        if inspect.ismodule(value):
            file = value.__name__
            origin, _, name = file.rpartition(".")
        elif self._travels(origin):
            file = origin
        else:  # A documented name may be defined elsewhere.
            file = origin = getattr(value, "__module__", "")
        if not self._travels(file):
            return None
        self._copy(file)
        return _line(origin, name, local)

    def _copy(self, name: str) -> None:
        module = importlib.import_module(name)
        parts = [PACKAGE, *name.split("."), *["__init__"] * hasattr(module, "__path__")]
        if (file := PurePosixPath(*parts).with_suffix(".py")) in self.files:
            return
        self.files[file] = ""
        try:
            source = inspect.getsource(module)
        except (OSError, TypeError):
            raise ZooError(f"the source of {name} cannot be read. Put it in a file") from None
        tree, lines = ast.parse(source), source.encode().splitlines(keepends=True)
        imports = [n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]
        for node in sorted(imports, key=lambda node: (-node.lineno, -node.col_offset)):
            new = self._redirected(node, module.__package__, on_load=node in tree.body)
            if new:
                first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
                before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
                joint = "; " if before.strip() else f"\n{before.decode()}"
                lines[first : last + 1] = [before + joint.join(new).encode() + after]
        self.files[file] = b"".join(lines).decode()

    def _redirected(
        self, node: ast.Import | ast.ImportFrom, package: str | None, on_load: bool
    ) -> list[str]:
        """Return the lines that replace an import, or none if it can stay."""
        prefix = ""
        if isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            prefix = f"{importlib.util.resolve_name(relative, package)}."
        lines, changed = [], False
        for alias in node.names:
            dotted, local = prefix + alias.name, alias.asname or alias.name
            line = None if "." in local else self._import(dotted, local)
            if not line and on_load and dotted.partition(".")[0] not in AT_HAND:
                self.lacking.add(dotted)
                self._copy(ABSENT)
                line = _line(ABSENT, top := local.partition(".")[0], top)
            changed |= bool(line)
            lines.append(
                line or f"from {prefix[:-1]} " * bool(prefix) + f"import {ast.unparse(alias)}"
            )
        return lines if changed else []


def _line(origin: str, name: str, local: str) -> str:
    return f"from {PACKAGE}.{origin} import {name}" + f" as {local}" * (local != name)
