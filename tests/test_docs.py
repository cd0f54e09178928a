import re
import shlex
from pathlib import Path

import pytest
import yaml

from fdp_core import cli
from fdp_core.horizons import DEFAULT_HORIZONS
from fdp_core.networks.default.settings import DefaultSettings
from fdp_core.outputs.topics import topic_types
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "models" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(language):
    return [text for page in PAGES for text in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


COMMANDS = [
    shlex.split(line, comments=True)[1:]
    for snippet in snippets("bash")
    for line in snippet.replace("\\\n", " ").splitlines()
    if line.startswith("fdp ")
]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in snippets("python"):
        exec(example, names)
    assert names["depth_m"].ndim == 2
    assert len(names["obstacles"]) > 0


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda arguments: " ".join(arguments[:2]))
def test_commands_run_or_at_least_parse_if_they_need_data(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "synthetic" in arguments:
        cli.main(arguments)
        assert all(Path(arguments[arguments.index(option) + 1]).exists() for option in ("--out", "--video", "--bag"))
    else:
        parsed = []
        monkeypatch.setattr(cli._COMMANDS[arguments[0]], "run", lambda command: parsed.append(command))
        cli.main(arguments)
        assert len(parsed) == 1
        assert all((ROOT / name).exists() for name in arguments if name.startswith("params/") and "{" not in name)


@pytest.mark.parametrize("name", ["nav2_collision_monitor", "nav2_costmap"])
def test_the_nav2_files_listen_to_topics_that_the_node_has(name):
    (parameters,) = yaml.safe_load((ROOT / f"params/{name}.yaml").read_text()).values()
    parameters = parameters.get("local_costmap", parameters)["ros__parameters"]
    parameters, types = (
        parameters.get("future_depth", parameters),
        topic_types(DEFAULT_HORIZONS, DefaultSettings.outputs),
    )
    sources = parameters["observation_sources"]
    for source in map(parameters.get, sources.split() if isinstance(sources, str) else sources):
        assert types[source["topic"].replace("/future_depth", "~")] == "sensor_msgs/LaserScan"
        assert source.get("type", source.get("data_type")) in ("scan", "LaserScan")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
