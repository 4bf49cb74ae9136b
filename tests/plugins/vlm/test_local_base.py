import shutil

import pytest

import zoo


def test_the_path_of_a_local_base_is_not_on_the_card_and_is_never_published(tiny_vlm, tmp_path):
    base = shutil.copytree(tiny_vlm("llava"), tmp_path / "jane smith" / "base")
    model = zoo.load(base)
    model.save(tmp_path / "saved")
    assert "smith" not in (tmp_path / "saved/README.md").read_text()
    with pytest.raises(zoo.ZooError, match="base holds a local path"):
        model.push_to_hub("lab/tuned", dry_run=True, yes=True)
