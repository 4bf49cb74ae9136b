"""Draw report.png: the top of a report's page, without its private/ and so without any picture.

python docs/images/draw_report.py REPORT_FOLDER
"""

import io
import shutil
import tempfile
from pathlib import Path

import typer
from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE, WIDTH = Path(__file__).with_name("report.png"), 1200


def main(report: Path, out: Path = PICTURE) -> None:
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        alone = Path(shutil.copy(report / "report.html", work))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 2400})
        page.goto(alone.as_uri())
        assert not page.evaluate("[...document.images].some(image => image.naturalWidth)")
        last = page.locator("section", has=page.get_by_role("heading", name="Timeline"))
        box = last.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 12}
        shot = Image.open(io.BytesIO(page.screenshot(clip=top)))
    shot.save(out, optimize=True)


if __name__ == "__main__":
    typer.run(main)
