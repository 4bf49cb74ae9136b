"""The public interface as data, and what a later one has lost of an earlier one.

`record.py` runs this file with the release, so it imports only what the release had.
"""

import importlib
import inspect
import re

import typer.main

import zoo.cli

WHOLE_MODULES = ("zoo", "zoo.interfaces", "zoo.nn", "zoo.testing")
MADE_BY_THE_ZOO = ("Captioner", "Registrar")
"""Programs are given these, so their constructors are not public."""
REQUIRED = "(required)"


def python(checkout):
    """Describe the names, and the members of each, that a checkout's user docs show."""
    pages = [checkout / "README.md", *checkout.glob("docs/**/*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))))
    modules = {*WHOLE_MODULES, *re.findall(r"^\| `(zoo(?:\.[a-z]+)+)` \|", text, re.M)}
    found = {}
    for name in sorted(modules - set(map("zoo.{}".format, zoo.__all__))):
        module = importlib.import_module(name)
        row = re.search(rf"^\| `{name}` \|.*", text, re.M)
        listed = set(re.findall(r"`(\w+)", row[0])) if row else set(module.__all__)
        for key in sorted(listed & shown & set(dir(module)) - {"__version__"}):
            found[f"{name}:{key}"] = own = describe(getattr(module, key))
            if "members" in own:
                own["members"] = {k: v for k, v in own["members"].items() if k in shown}
    return found


def signature(function):
    found = {"positional": [], "keywords": {}, "takes": []}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            found["takes"].append(parameter.kind.name)
        elif name not in ("self", "cls"):
            needed = parameter.default is parameter.empty
            found["keywords"][name] = REQUIRED if needed else repr(parameter.default)
            found["positional"] += [name] * (parameter.kind is not parameter.KEYWORD_ONLY)
    return {key: value for key, value in found.items() if value}


def _is_ours(value):
    return getattr(value, "__module__", "").split(".")[0] == "zoo"


def describe(value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        return signature(value)
    if not (inspect.isclass(value) and _is_ours(value)):
        return {"value": repr(value)} if isinstance(value, int | str) else {}
    names = {name for base in filter(_is_ours, value.__mro__) for name in vars(base)}
    names = [n for n in sorted(names) if n == "__call__" or not n.startswith(("_", "model_"))]
    found = {
        "members": {name: describe(getattr(value, name)) for name in names},
        "abstract": sorted(getattr(value, "__abstractmethods__", ())),
    }
    if value.__name__ in MADE_BY_THE_ZOO or issubclass(value, BaseException):
        return found
    return found | signature(value)


def component(target):
    """Describe a component's options, which recipes and model folders rely on."""
    keywords = signature(target).get("keywords", {})
    return {"keywords": {key: value for key, value in keywords.items() if value != REQUIRED}}


def command(cli=None):
    cli = cli or typer.main.get_command(zoo.cli.app)
    found = {"positional": [], "keywords": {}, "takes": []}
    for parameter in cli.params:
        if parameter.param_type_name == "argument":
            names = [f"argument {len(found['positional']) + 1}"]
            found["positional"] += names
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        for name in names:
            found["keywords"][name] = REQUIRED if parameter.required else str(parameter.default)
            if getattr(parameter, "is_flag", False):
                found["takes"].append(f"{name} alone")
            elif parameter.multiple or parameter.nargs == -1:
                found["takes"].append(f"{name} many times")
            else:
                found["takes"].append(f"{name} with a value")
    if hasattr(cli, "commands"):
        found["members"] = {name: command(each) for name, each in cli.commands.items()}
    return found


def losses(old, new, where):
    """List what could break a program that was written against `old`. Additions are free."""
    found = []
    before, now = old.get("keywords", {}), new.get("keywords", {})
    for name, default in before.items():
        if name not in now:
            found.append(f"{where} lost {name}")
        elif default not in (now[name], REQUIRED):
            found.append(f"{where}: the default of {name} was {default}, and is {now[name]}")
    added = [name for name in now if name not in before and now[name] == REQUIRED]
    found += [f"{where} now requires {name}" for name in added]
    order = old.get("positional", [])
    if new.get("positional", [])[: len(order)] != order:
        found.append(f"{where} no longer begins with {', '.join(order)}")
    gone = [form for form in old.get("takes", ()) if form not in new.get("takes", ())]
    for form in gone:
        if form.replace("with a value", "many times") not in new.get("takes", ()):
            found.append(f"{where} no longer takes {form}")
    if "value" in old and old["value"] != new.get("value"):
        found.append(f"{where} was {old['value']}, and is {new.get('value')}")
    duties = set(new.get("abstract", ())) - set(old.get("abstract", ()))
    found += [f"{where}: a subclass must now implement {name}" for name in sorted(duties)]
    for name, member in old.get("members", {}).items():
        if name in new.get("members", {}):
            found += losses(member, new["members"][name], f"{where} {name}")
        else:
            found.append(f"{where} lost {name}")
    return found


def json_keys(document, path=""):
    """Return the path of every value in a JSON document, and its type unless it is null."""
    if isinstance(document, dict):
        inside = [json_keys(value, f"{path}.{key}") for key, value in document.items()]
    elif isinstance(document, list):
        inside = [json_keys(value, f"{path}[]") for value in document]
    else:
        kinds = {bool: "boolean", int: "number", float: "number", str: "string"}
        inside = [{f"{path}: {kinds[type(document)]}"}] if document is not None else []
    return {path}.union(*inside)
