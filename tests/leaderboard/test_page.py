"""The page in a browser: with the largest committed table, and with cases and awkward text."""

import shlex
from pathlib import Path

import pytest

from boards import AWKWARD
from zoo.leaderboard.folder import read_results, write_results
from zoo.leaderboard.verdicts import headline

FULL = Path(__file__).parents[2] / "benchmarks/endovis18-boxes"
PAPER = 703  # Pixels between the margins of A4.


@pytest.fixture
def visit(browser):
    """Open a folder's page. It must load nothing else, and log no error."""
    requests, problems, pages = [], [], []

    def open_page(folder, width=1280, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto((folder / "results.html").as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not problems
    assert len([url for url in requests if not url.startswith("data:")]) == len(pages)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    write_results(read_results(FULL / "results.json"), folder := tmp_path_factory.mktemp("full"))
    return folder


@pytest.fixture(scope="module")
def widest(tmp_path_factory):
    """The full table with one more column, as METEOR makes it, and a long name."""
    folder, text = tmp_path_factory.mktemp("widest"), (FULL / "results.json").read_text()
    text = text.replace('"bleu_4":"BLEU-4"', '"bleu_2":"METEOR","bleu_4":"BLEU-4"')
    text = text.replace("Bi-RNN", "SGT [sgt-nephrectomy-links] (prototypes=48)")
    (folder / "results.json").write_text(text)
    write_results(read_results(folder / "results.json"), folder)
    return folder


def right_edge(cell):
    box = cell.bounding_box()
    return box["x"] + box["width"]


def test_it_opens_on_the_verdict_and_explains_its_terms(visit, full):
    page = visit(full, width=390, java_script_enabled=False)
    verdict = page.locator(".verdict")
    assert verdict.text_content() == headline(read_results(FULL / "results.json").tables[0])
    assert verdict.bounding_box()["y"] < 200
    text = page.locator("section").first.inner_text()
    for words in ("A floor is", "On the boxes track", "self-critical", "no higher than the best"):
        assert words in text
    assert "an export, which holds no sentence" in page.locator("article:visible").inner_text()


def test_any_row_can_be_picked_by_keyboard_without_script(visit, results, arguments):
    page, (table,) = visit(arguments["out"], java_script_enabled=False), results.tables
    assert page.locator("article:visible h3").text_content() == AWKWARD
    assert page.locator("button").count() == 0
    for place in (2, len(table.rows) - 1):
        row, panel = table.ranked[place], page.locator("article:visible")
        page.locator(".ranking a").nth(place).press("Enter")
        assert panel.locator("h3").text_content() == row.name
        words = shlex.split(panel.locator(".command").text_content())
        assert tuple(words) == (row.command or table.best.command)
        scores = panel.locator(".groups td:nth-child(2)").all_text_contents()
        assert scores == [f"{score:.3f}" for score in row.by_group.values()]
        assert panel.locator(".case").count() == len(row.cases) > 0
        assert row.cases[0].prediction in panel.locator(".case").first.text_content()
        if row.settings:
            page.keyboard.press("Tab")
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            assert "[encoder]" in panel.locator(".recipe").inner_text()


def test_sorting_plots_and_awkward_text(visit, results, arguments):
    page = visit(arguments["out"])
    table, case = page.locator(".ranking"), page.locator(".case").first
    assert table.locator("tbody th").first.text_content() == f"Outside: {AWKWARD}"
    for descending in (True, False):
        table.get_by_role("button", name="CIDEr-D").press("Enter")
        cells = table.locator("td:nth-child(2)").all_text_contents()
        scores = [float(cell.split()[0]) for cell in cells]
        assert scores == sorted(scores, reverse=descending)
        way = "highest" if descending else "lowest"
        assert page.locator(".order").text_content() == f"Sorted by CIDEr-D, {way} first."
    assert page.locator("script").count() == 1
    assert page.locator(".sweep circle").count() == 4
    assert table.locator(".interval").count() == len(results.tables[0].rows)
    assert case.locator("rect").count() == 3
    assert case.locator("use").bounding_box()["width"] > 200
    assert AWKWARD in case.text_content()


def test_a_sweep_fills_its_plot(visit, tmp_path):
    """Scores by video run from 1 to 10, and those of this sweep lie within one point."""
    write_results(read_results(FULL.parent / "sgt-gamma/results.json"), tmp_path)
    plot = visit(tmp_path).locator(".sweep")
    ticks = [float(text) for text in plot.locator("text[text-anchor=end]").all_text_contents()]
    assert 5 < ticks[0] < 5.85 < 5.98 < ticks[-1] < 7


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (PAPER, "print")])
def test_every_column_fits_a_laptop_and_a_sheet(visit, widest, width, media):
    page = visit(widest, width)
    page.emulate_media(media=media)
    assert page.locator(".ranking thead th").count() == 12
    for table in page.locator(".scroll table:visible").all():
        assert right_edge(table.locator("thead th").last) <= width
    lines = """cell => { const range = new Range(); range.selectNode(cell.firstChild);
        return range.getClientRects().length }"""
    assert page.locator(".ranking td").first.evaluate(lines) == 1  # No number is broken.


def test_on_a_phone_the_names_stay_while_the_scores_scroll(visit, widest):
    page = visit(widest, 390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert right_edge(page.locator(".differences td").last) <= 390
    page.locator(".scroll").first.evaluate("table => table.scrollLeft = 9999")
    cells = page.locator(".ranking tbody tr").first.locator("> *")
    assert cells.first.bounding_box()["x"] >= 0
    assert right_edge(cells.first) < cells.last.bounding_box()["x"] < right_edge(cells.last) <= 390


def test_dark_mode_is_for_the_screen_only(visit, full):
    page = visit(full, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
    assert max(page.evaluate(background)) < 50
    page.emulate_media(media="print")
    assert min(page.evaluate(background)) == 255
