import re
import shlex
from dataclasses import fields

import pytest
from manual import ROOT, examples
from planted import World

from simgap.cli import app
from simgap.core.options import Options, ReadingOptions
from simgap.workflows.study_file import read_study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, side in enumerate(("real", "sim")):
        for table, name in zip(World(frames=100).tables(seed), (side, f"{side}-found"), strict=True):
            table.write_csv(f"{name}.csv")
    names = {}
    exec(*examples("reference.md", "python"), names)
    assert names["gap"].estimate == pytest.approx(names["result"].gaps[0].gap)


def test_the_study_file_example(tmp_path):
    (tmp_path / "study.toml").write_text(*examples("reference.md", "toml"))
    study = read_study(tmp_path / "study.toml", {}, run_code=False)
    assert (study.options.margin, study.domains[1][0].variation) == (0.03, "fog")


def test_every_option_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    flags = (one for one in (*fields(Options), *fields(ReadingOptions)) if one.metadata.get("parse", True))
    names = [option.name.strip("_").replace("_", "-") for option in flags]
    assert [name for name in names if not re.search(rf"--(no-)?{name}\b", text)] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_pages_and_scripts_that_are_named_exist():
    files = [
        *ROOT.glob("src/**/*.py"),
        *ROOT.glob("src/**/*.html"),
        *ROOT.glob("benchmarks/*.py"),
        *ROOT.glob("examples/*.*"),
        *PAGES,
    ]
    text = "".join(file.read_text() for file in files)
    named = set(re.findall(r"\b(?:docs/[\w-]+\.md|(?:benchmarks|tests)/[\w/]+\.py)", text))
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_parses(page):
    text = page.read_text().replace("\\\n", "")
    for line in re.findall(r"(?m)^ *simgap ([a-z]+ [^\n]*--[^\n]*)$", text):
        app.parse_args(shlex.split(line, comments=True), exit_on_error=False)
