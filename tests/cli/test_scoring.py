import json


def test_predictions_replace_only_our_own_unedited_file(cli, tiny_run, tmp_path):
    command = (
        "evaluate",
        tiny_run,
        "--data=demo",
        "--split=val",
        "--metrics=bleu",
        "--predictions",
    )
    (labels := tmp_path / "labels.csv").write_text("id,caption\n")
    refused = cli(*command, labels)
    assert (refused.status, refused.out, labels.read_text()) == (1, "", "id,caption\n")
    said = tmp_path / "said.json"
    assert [cli(*command, said).status for _ in range(2)] == [0, 0]
    assert all(json.loads(said.read_text()).values())
    said.write_text('{"corrected": "by a person"}')
    assert (cli(*command, said).status, "corrected" in said.read_text()) == (1, True)
