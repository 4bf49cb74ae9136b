"""What the manual names exists, and what exists is in its reference."""

import json
import re
import tomllib
from pathlib import Path
from statistics import fmean

import pytest
import typer.main

import zoo
import zoo.cli
import zoo.testing
from zoo import limits
from zoo.data.graph import parse_graph
from zoo.importers.columns import COLUMNS

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text("utf-8")
    for pattern in ("*.md", "docs/**/*.md", "benchmarks/*.md", "plugins/*/README.md")
    for page in sorted(ROOT.glob(pattern))
}
FORMATS = PAGES["docs/formats.md"]
OF_OTHER_PROGRAMS = re.compile(r"--(nproc-per-node|node-rank|help)$")


def commands(command, name="zoo"):
    if not hasattr(command, "commands"):
        spelt = (flag for o in command.params for flag in (*o.opts, *o.secondary_opts))
        return {name: {flag for flag in spelt if flag.startswith("--")}}
    return {
        k: v for n, c in command.commands.items() for k, v in commands(c, f"{name} {n}").items()
    }


COMMANDS = commands(typer.main.get_command(zoo.cli.app))


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def prose(text):
    return re.sub(r"```.*?```", "", text, flags=re.S)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", prose(text), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_leads_somewhere():
    others = [ROOT / "benchmarks/pixels/results.md", *ROOT.glob("examples/*.ipynb")]
    broken = []
    for page in [*(ROOT / name for name in PAGES), *others]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page.read_text("utf-8"))):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target.read_text("utf-8"))):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_page_is_linked_from_the_readme():
    pages = [name for name in PAGES if re.fullmatch(r"docs/[^/]+", name)]
    assert [name for name in pages if f"({name})" not in PAGES["README.md"]] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_that_a_page_names_exists(page):
    text, unknown = PAGES[page].replace("\\\n", ""), []
    for line in re.findall(r"(?:^|`|\$ |-m |=1 )(zoo [a-z][^`#\n]*)", text, re.M):
        name = next((name for name in COMMANDS if f"{line} ".startswith(f"{name} ")), None)
        unknown += flags(line) - COMMANDS[name] if name else [line]
    named = flags(" ".join(re.findall(r"`(--[^`]*)`", prose(text)))) - set().union(
        *COMMANDS.values()
    )
    assert unknown + [flag for flag in named if not OF_OTHER_PROGRAMS.match(flag)] == []


def test_every_source_file_that_a_page_names_exists():
    named = {name for text in PAGES.values() for name in re.findall(r"\w[\w/]*/[\w-]+\.py\b", text)}
    places = (ROOT, ROOT / "plugins/zoo_plugins")
    absent = {name for name in named if not any((place / name).exists() for place in places)}
    assert absent == {"exported/run.py", "decoder/zoo_my_decoder/decoder.py"}  # The reader's own.


def test_the_reference_has_every_command_and_option():
    page = PAGES["docs/commands.md"]
    shared = flags(page.split("Several commands share")[1].split("\n\n")[0])
    for name, options in COMMANDS.items():
        (row,) = re.findall(rf"^\| \[?`{name}\b.*", page, re.M)
        assert flags(row) == options - shared, name


def test_the_reference_names_the_whole_public_interface():
    methods = [name for name in vars(zoo.Captioner) if not name.startswith("_") and name != "of"]
    names = [*zoo.__all__, *zoo.testing.__all__, *methods]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", PAGES["docs/api.md"])] == []


def test_the_reference_names_every_column_of_an_import():
    sheet = FORMATS.split("## A sheet to import")[1].split("\n## ")[0]
    headers = {header for usual in COLUMNS.values() for header in usual}
    assert {name.lower() for name in re.findall(r"`(\w+)`", sheet)} - headers == {"duration"}
    assert [column for column in COLUMNS if f"`{column}`" not in sheet] == []


def test_the_reference_states_each_limit_and_a_valid_graph():
    for name in ("PIXELS", "OBJECTS", "RELATIONS", "SENTENCE_WORDS", "BEAM", "NESTING", "ROWS"):
        assert f"| {getattr(limits, name):,} |" in FORMATS
    for size in (limits.TEXT_FILE_BYTES, limits.SMALL_FILE_BYTES, limits.EXPORT_XML_BYTES):
        assert f"| {size >> 20} MB |" in FORMATS
    example = re.search(r"```json\n(.*?)```", FORMATS, re.S)[1]
    assert len(parse_graph(json.loads(example), "example").objects) == 2


def test_the_results_give_the_stored_leaderboard_s_figures():
    board = json.loads((ROOT / "benchmarks/endovis18-boxes-folds/results.json").read_text("utf-8"))
    scores = {row["name"].lower(): row["scores"] for row in board["tables"][0]["rows"]}
    table = PAGES["docs/results.md"].split("| Boxes track |")[1].split("\n\n")[0].replace("*", "")
    shown = re.findall(r"^\| (?:Floor: )?([^|]+) \| (\S+) \| (\S+) \| (\S+) \|$", table, re.M)
    assert len(shown) > 8
    for name, *figures in shown:
        for key, figure in zip(("cider_d", "bleu_4", "triplet_f1"), figures, strict=True):
            places = len(figure.partition(".")[2])
            assert float(figure) == round(fmean(scores[name.lower()][key]), places), (name, key)


def test_the_results_give_the_stored_figures_of_phases():
    def figures(table):
        return re.findall(r"\| 0?(\.\d{3}) \|(?: [^|]+ to [^|]+ \|)? 0?(\.\d{3}) \| (\d+)", table)

    stored = (ROOT / "benchmarks/cholec80/results.md").read_text("utf-8").split("\n\n")[2]
    shown = PAGES["docs/results.md"].split("| Phase model |")[1].split("\n\n")[0]
    assert len(figures(shown)) == 3
    assert figures(shown) == figures(stored)


def test_the_map_of_layers_is_the_one_that_is_enforced():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    enforced = project["tool"]["importlinter"]["contracts"][0]["layers"]
    table = PAGES["CONTRIBUTING.md"].split("| Layer, from")[1].split("\n\n")[0]
    shown = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|([^|]*)", table, re.M)))
    assert shown == re.findall(r"\w+", " ".join(enforced))
