"""The manual's commands are run, and its settings and links are held to the product."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from scevae_cli.settings import CONF, GROUPS, PACKAGE, defaults, option_values, options

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def shell(commands, folder, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", "".join(commands)],
        cwd=folder,
        env={**os.environ, "PATH": path, **environment},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text(encoding="utf-8"))


def assert_shown(name, printed, **tolerance):
    """The last digits differ between processors."""
    for line in "".join(blocks(page(name), "text")).splitlines():
        parts = re.split(r"(-?\d+\.\d+)", " ".join(line.split()))
        pattern = r"(-?\d+\.\d+)".join(map(re.escape, parts[::2]))
        found = re.search(pattern, " ".join(printed.split()))
        assert found, line
        shown = pytest.approx(list(map(float, parts[1::2])), **tolerance)
        assert list(map(float, found.groups())) == shown, line


def test_the_worked_example_gives_its_table_and_figure(tmp_path):
    (tmp_path / "outputs").mkdir()
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (tmp_path / "example.py").write_text(blocks(page("effects.md"), "python")[0], encoding="utf-8")
    printed = shell([*blocks(page("effects.md"), "sh"), "python example.py"], tmp_path)
    assert_shown("effects.md", printed, abs=0.003)
    assert (tmp_path / "outputs/figure.pdf").stat().st_size
    assert (tmp_path / "outputs/table.csv").read_text(encoding="utf-8").count("rate ratio") == 4


def test_the_tutorial_prints_what_it_shows_and_finds_the_true_effect(tmp_path):
    (tmp_path / "outputs").mkdir()  # as in a clone
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    _install, *commands = blocks(page("tutorial.md"), "sh")
    printed = shell([*commands, "head -2 outputs/station.csv"], tmp_path)

    assert_shown("tutorial.md", printed, rel=0.15, abs=0.06)
    checked = metrics(tmp_path / "outputs/dust_checked")
    assert checked["effect"]["total"]["lower"] < -0.4 < checked["effect"]["total"]["upper"] < 0
    assert checked["adjusted"]["total"]["lower"] > 0
    assert checked["fit_reused"]


def test_each_extension_is_one_module_and_one_yaml_file(tmp_path):
    for folder in (PACKAGE, CONF):
        shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("__py*"))
    files = re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", page("extending.md"), re.M | re.S)
    assert len(files) == 2 * len(GROUPS)
    for name, content in files:
        (tmp_path / name).write_text(content, encoding="utf-8")
    printed = shell(blocks(page("extending.md"), "sh"), tmp_path, PYTHONPATH=str(tmp_path))
    assert "4 of 4 jobs done" in printed
    found = metrics(tmp_path / "outputs/line")
    assert found["effect"]["total"]["estimate"] == pytest.approx(0.5, abs=0.03)
    assert found["ate_train"] > 0  # the cap lowers Y


def rows(section):
    """The names in backquotes in the first two cells of each row of a table in settings.md."""
    text = page("settings.md").split(f"\n## {section}\n")[1].split("\n## ")[0]
    lines = [line for line in text.splitlines() if line.startswith("|")][2:]
    return [[re.findall(r"`(.*?)`", cell) for cell in line.split("|")[1:3]] for line in lines]


def test_every_top_level_setting_is_listed_with_its_default():
    values = {**defaults(), "experiment": None}
    values |= {f"cache.{key}": value for key, value in values.pop("cache").items()}
    assert {key: yaml.safe_load(default) for [key], [default] in rows("Top level")} == values


@pytest.mark.parametrize("group", GROUPS)
def test_every_setting_of_a_group_is_listed(group):
    listed = {(each, key) for names, keys in rows(group.title()) for each in names for key in keys}
    real = {(each, key) for each in options(group) for key in option_values(group, each)}
    assert listed == {(each, key) for each, key in real if key != "name"}


def test_every_link_to_a_heading_finds_it():
    links = [
        link
        for path in (ROOT / "docs").glob("*.md")
        for link in re.findall(r"\]\(([\w-]+\.md)#(.*?)\)", page(path.name))
    ]
    assert links
    for name, anchor in links:
        headings = re.findall(r"^#+ (.*)", page(name), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
