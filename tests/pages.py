"""Fixtures that the tests of reports and of the local page share."""

from dataclasses import replace
from urllib.parse import urlsplit

import av
import pytest

import zoo
from report.scripted import AWKWARD, frames, scripted
from support import SIZES, small_demo, tiny_recipe
from zoo.data.images import open_image
from zoo.importers.datasets import load_data
from zoo.recipe import Recipe


@pytest.fixture(scope="session")
def image_run(tmp_path_factory):
    """The folder of a tiny model that reads pixels, trained on the synthetic demo data."""
    feature = {"backbone": "test_resnet", "pretrained": False, "finetune": True, "size": 64}
    parts = {
        "name": "tiny-image",
        "feature": {"name": "image-grid", **feature},
        "encoder": {"name": "transformer", **SIZES},
    }
    recipe = tiny_recipe({"xe.epochs": 4, "scst.epochs": 0}).model_dump(by_alias=True) | parts
    out = tmp_path_factory.mktemp("image") / "run"
    zoo.train(Recipe.model_validate(recipe), data=small_demo("image", every=8), out=out)
    return out


@pytest.fixture(scope="session")
def samples():
    """One synthetic video's frames, a second apart."""
    return load_data("demo", "boxes").split("val")


@pytest.fixture(scope="session")
def graphs(tmp_path_factory, samples):
    folder = tmp_path_factory.mktemp("graphs")
    for sample in samples:
        graph = sample.graph.model_copy(update={"image": sample.image})
        (folder / f"{sample.time:04.0f}.json").write_text(graph.model_dump_json())
    return folder


@pytest.fixture(scope="session")
def clip(tmp_path_factory, samples):
    """11.6 seconds of video, black from 4 to 6."""
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", 5, {"preset": "ultrafast", "g": "5"})
        stream.width, stream.height = 320, 256
        for index in range(58):
            image = open_image(samples[index // 5].image)
            image = image.point(lambda _: 0) if index // 5 in (4, 5) else image
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A report's folder, in which every text is one that some format would take for markup."""
    report = scripted("hhcc", calibrated=False).report(frames(4), fps=1, window=0)
    segments = [replace(report.segments[0], text=AWKWARD), *report.segments[1:]]
    texts = {"source": AWKWARD, "caveats": [AWKWARD], "videos": [(AWKWARD, 0)]}
    replace(report, segments=segments, **texts).save(out := tmp_path_factory.mktemp("awkward"))
    return out


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, or on asking for any other host."""
    faults = []

    def outside(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1")

    def stop(route):
        faults.append(route.request.url)
        route.abort()

    def logged(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.route(outside, stop)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", logged)
        yield page
    assert faults == []
