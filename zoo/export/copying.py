"""Copying the definitions that `run.py` uses out of their modules, and nothing else of them.

So the exported script runs the library's own code wherever that needs no torch, even where the
rest of a module does. Annotations are never evaluated in the copies, and so need nothing.
"""

import ast
import importlib
import importlib.util
import inspect
import symtable
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from zoo.errors import ZooError

AT_HAND = frozenset(sys.stdlib_module_names | {"numpy", "onnxruntime", "PIL"})
_FUTURE = "from __future__ import annotations\n"


class _Module:
    def __init__(self, name: str) -> None:
        self.name, self.module = name, importlib.import_module(name)
        try:
            source = inspect.getsource(self.module)
        except (OSError, TypeError):
            raise ZooError(f"the source of {name} cannot be read. Put it in a file") from None
        self.lines, self.body = source.split("\n"), ast.parse(source).body

    @cached_property
    def definitions(self) -> dict[str, ast.stmt]:
        found: dict[str, ast.stmt] = {}
        for node in self.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                found[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                found |= {
                    n.id: node for t in targets for n in ast.walk(t) if isinstance(n, ast.Name)
                }
        return found

    @cached_property
    def imports(self) -> dict[str, str]:
        return {local: dotted for node in self.body for local, dotted in self.bound(node)}

    def bound(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        """Yield each name that an import binds, with what it stands for."""
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            origin = importlib.util.resolve_name(relative, self.module.__package__)
            yield from ((a.asname or a.name, f"{origin}.{a.name}") for a in node.names)


def _span(node: ast.stmt) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or first)


def _globals(table: symtable.SymbolTable) -> set[str]:
    own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(_globals, table.get_children()))


def _file(module: str) -> str:
    return "_".join(part.strip("_") for part in module.split("."))


class Copier:
    """Gathers a flat package, with a file for each module that something is taken from."""

    def __init__(self, packages: set[str], stand_ins: Mapping[str, str]) -> None:
        self._packages, self._stand_ins = packages, stand_ins
        self._modules: dict[str, _Module] = {}
        self._imports: dict[str, set[str]] = defaultdict(set)
        self._texts: dict[str, dict[int, str]] = defaultdict(dict)

    def files(self, offered: Mapping[str, str]) -> dict[str, str]:
        """Return each file's source. `offered` gives the package's names, and their origins."""
        lines = [self._import(name, dotted, None, "it") for name, dotted in offered.items()]
        files = {"__init__.py": "\n".join(lines) + "\n"}
        for module, texts in self._texts.items():
            imports = sorted(self._imports[module], key=lambda line: ("from ." in line, line))
            head = f'"""Parts of {module}, copied by `zoo export`."""\n\n{_FUTURE}'
            blocks = ["\n".join([head, *imports]).strip(), *(texts[at] for at in sorted(texts))]
            files[f"{_file(module)}.py"] = "\n\n\n".join(blocks) + "\n"
        return files

    def _module(self, name: str) -> _Module:
        if name not in self._modules:
            self._modules[name] = _Module(name)
        return self._modules[name]

    def _import(self, local: str, dotted: str, user: ast.AST | None, where: str) -> str:
        """Copy what a dotted name stands for, and return the line that imports the copy."""
        dotted = self._stand_ins.get(dotted, dotted)
        package, (origin, _, name) = dotted.partition(".")[0], dotted.rpartition(".")
        alias = f" as {local}" * (local != name)
        if package in AT_HAND:
            if local == dotted:
                return f"import {dotted}"
            return f"from {origin} import {name}{alias}" if origin else f"import {name}{alias}"
        if package not in self._packages or local == dotted:
            raise ZooError(f"{where} uses {dotted}, and run.py has only NumPy and Pillow")
        module = self._module(origin) if origin else None
        if module and name in module.definitions:
            self._take(module, name)
            return f"from .{_file(origin)} import {name}{alias}"
        if module and module.imports.get(name, dotted) != dotted:
            return self._import(local, module.imports[name], user, where)
        for node in ast.walk(user) if user else ():
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == local:
                self._use(self._module(dotted), node.attr, node, where)
        return f"from . import {_file(dotted)} as {local}"

    def _use(self, module: _Module, name: str, user: ast.AST, where: str) -> None:
        """Make a name of the module, if it is one, work in its copy."""
        self._texts.setdefault(module.name, {})
        if name in module.definitions:
            self._take(module, name)
        for local, dotted in module.imports.items():
            if local.partition(".")[0] == name:
                self._imports[module.name].add(self._import(local, dotted, user, where))

    def _take(self, module: _Module, name: str) -> None:
        node, texts = module.definitions[name], self._texts[module.name]
        if node.lineno in texts:
            return
        where, lines = f"{module.name}.{name}", {at: module.lines[at] for at in _span(node)}
        texts[node.lineno] = "\n".join(lines.values())
        for used in sorted(
            _globals(symtable.symtable(_FUTURE + texts[node.lineno], where, "exec"))
        ):
            self._use(module, used, node, where)
        for inner in ast.walk(node):
            if isinstance(inner, ast.Import | ast.ImportFrom):
                new = "; ".join(self._import(*pair, node, where) for pair in module.bound(inner))
                lines |= dict.fromkeys(_span(inner), "")
                lines[inner.lineno - 1] = " " * inner.col_offset + new
        texts[node.lineno] = "\n".join(lines.values())
