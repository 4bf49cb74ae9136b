import functools
import http.server
import shutil
import threading

import pytest
from PIL import Image

from report.scripted import frames
from zoo import registry
from zoo.serve.answers import Models
from zoo.serve.examples import find_examples


@pytest.fixture
def remote(tmp_path, image_run, samples, monkeypatch):
    """A registered model whose example lies on a loopback server, and what that was asked for."""
    asked = []

    class Files(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    shutil.copy(samples[0].image, tmp_path / "real.png")
    handler = functools.partial(Files, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        folder = shutil.copytree(image_run, tmp_path / "model")
        (folder / "example.toml").write_text(
            f'title = "A frame"\ncredit = "By <them>"\n'
            f'address = "http://127.0.0.1:{host.server_port}/real.png"'
        )
        monkeypatch.setattr(registry, "_scripted", {})
        registry.register("model", "with-frame", folder)
        yield folder, asked
        host.shutdown()


def test_a_frame_is_fetched_only_on_request(page, serve, remote, tmp_path):
    _, asked = remote
    page.goto(serve(Models(["with-frame"])))
    assert (page.locator(".credit").inner_text(), asked) == ("By <them>", [])
    button = page.get_by_role("button", name="A frame (downloads it from 127.0.0.1)")
    button.click()
    page.locator(".zoo-answer img").first.wait_for()
    assert asked == ["/real.png"]
    (tmp_path / "real.png").unlink()
    button.click()
    page.get_by_role("alert").filter(has_text="Could not download").wait_for()
    assert page.locator(".zoo-answer").count() == 0


def test_a_folder_that_no_plugin_registered_chooses_no_address(remote):
    assert find_examples(Models([str(remote[0])])) == {}


def test_an_example_that_its_model_refuses_is_not_offered(scripted_models, tmp_path):
    models = scripted_models("U", "?", "h")
    frames(1)[0].save(tmp_path / "example.png")
    for name in models.names:
        models.get(name).path = tmp_path
    (tmp_path / "config.json").write_text(models.get("h").config.model_dump_json())
    assert list(find_examples(models).values()) == [["h"]]


def test_the_real_frame_is_one_that_its_model_describes(real_data):
    pytest.importorskip("zoo_cholecystectomy")
    models = Models(["sgt-cholecystectomy"])
    [example] = find_examples(models)
    assert example.remote.address.path.endswith("/00003-22976-frame-39845.jpg")
    with Image.open(real_data("intermountain") / "00003/039845.jpg") as frame:
        assert models.get("sgt-cholecystectomy")(frame).status == "described"
