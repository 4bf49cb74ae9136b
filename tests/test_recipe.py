import pytest

import zoo
from zoo import registry
from zoo.phases.recipe import is_phase_recipe
from zoo.recipe import load_recipe


def test_overrides_reach_components_phases_and_objectives():
    changes = ["encoder.memory=none", "encoder.gamma=0", "phase.0.epochs=7", "scst.lr=1e-6"]
    recipe = load_recipe("sgt-paper", changes)
    assert (recipe.encoder.options["memory"], recipe.encoder.options["gamma"]) == ("none", 0)
    assert (recipe.phase[0].epochs, recipe.phase[1].lr) == (7, 1e-6)
    assert recipe.phase[0].lr == load_recipe("sgt-paper").phase[0].lr


def test_naming_another_component_drops_the_old_one_s_options():
    assert load_recipe("sgt-paper", ["encoder.name=linear"]).encoder.options == {}


def test_a_recipe_extends_a_name_or_a_file_beside_it(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "sgt-paper"\nencoder = { layers = 1 }')
    (tmp_path / "b.toml").write_text('extends = "a.toml"\nxe = { epochs = 2 }')
    recipe = load_recipe(tmp_path / "b.toml")
    assert (recipe.name, recipe.phase[0].epochs) == ("b", 2)
    assert (recipe.encoder.options["layers"], recipe.encoder.options["prototypes"]) == (1, 48)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "r.toml"', "extends itself"),
        ('extends = "sgt-paper"\nformat_version = 2', "newer"),
        ('extends = "sgt-paper"\nsead = 1', "sead: no such key"),
        ('extends = "sgt-paper"\nphase = 3\nxe = { epochs = 1 }', "no xe phase"),
        ("feature = {", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(zoo.ZooError, match=message):
        load_recipe(tmp_path / "r.toml")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("epochs", "KEY=VALUE"),
        ("phase.9.epochs=1", "no such place"),
        ("xe.epochs=many", "epochs"),
        ("scst.candidates=1", "at least 2"),
        ("search.beam=100000", "256"),
    ],
)
def test_a_bad_override_is_refused_with_the_cause(override, message):
    with pytest.raises(zoo.ZooError, match=message):
        load_recipe("sgt-paper", [override])


def test_a_mistyped_option_suggests_the_right_one():
    with pytest.raises(zoo.ZooError, match=r"no option 'gama'.*gamma"):
        load_recipe("sgt-paper", ["encoder.gama=1"]).encoder.with_defaults("encoder")


def test_the_zhang_preset_cleans_as_the_paper_says():
    rules = load_recipe("transformer-paper").text
    cleaned = rules.words("Ligate the cystic a. with 2 clips; don't cut the v.")
    assert " ".join(cleaned) == "ligate the cystic artery with clips do not cut the vein"
    assert (rules.max_words, rules.min_count) == (16, 5)


def test_a_user_s_abbreviations_join_the_preset_s(tmp_path):
    (tmp_path / "short.csv").write_text("abbreviation,expansion\nCBD,common bile duct\n")
    (tmp_path / "r.toml").write_text(
        'extends = "lstm-paper"\ntext = { abbreviations = "short.csv" }'
    )
    assert load_recipe(tmp_path / "r.toml").text.words("CBD, a.") == [
        "common",
        "bile",
        "duct",
        "artery",
    ]


@pytest.mark.parametrize("name", [n for n in registry.names("recipe") if not is_phase_recipe(n)])
def test_every_bundled_recipe_has_a_title_and_valid_options(name):
    recipe = load_recipe(name)
    assert recipe.title
    for kind, part in recipe.parts.items():
        assert part.with_defaults(kind).options.keys() >= part.options.keys()
