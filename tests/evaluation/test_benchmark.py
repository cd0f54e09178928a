import json

from fdp_core.cli import main
from fdp_core.evaluation.benchmark import rows
from fdp_core.evaluation.benchmark.peers import paper_model
from fdp_core.training.recipe import read_recipe
from tests.tiny import RECIPES, tiny_model


def test_the_benchmarks_peer_is_the_papers_recipe():
    assert paper_model().network.settings == read_recipe(RECIPES["paper-3dcnn"]).network


def test_the_benchmark_reports_every_row_and_what_it_could_not_measure(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(rows, "paper_model", tiny_model)
    main(["bench", "--frames", "1", "--device", "cpu", "--no-node", "--json", str(tmp_path / "bench.json")])
    report = {row["what"]: row for row in json.loads((tmp_path / "bench.json").read_text())["rows"]}
    assert report["Step without odometry, against Depth Anything V2 Small"]["result"].endswith("x")
    assert report["GPU, host to host"]["met"] is None
    assert "random weights" in capsys.readouterr().out
