"""The manual names every command, option and setting, and its links lead somewhere."""

import re
from typing import get_args

import pytest
from typer.main import get_command

from resight.app.commands import main
from resight.configs import Config
from resight.configs.loading import PRESETS
from resight.configs.schema import Section
from resight.configs.training import TrainingConfig
from tests.support.paths import ROOT

PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def keys(schema):
    for name, field in schema.model_fields.items():
        kind = (get_args(field.annotation) or [field.annotation])[0]
        inner = isinstance(kind, type) and issubclass(kind, Section)
        yield from (f"{name}.{key}" for key in keys(kind)) if inner else [name]


@pytest.mark.parametrize("command", get_command(main.app).commands.values(), ids=lambda c: c.name)
def test_each_command_and_its_options(command):
    text = "".join(page for page in PAGES.values() if f"resight {command.name}" in page)
    options = [p.opts for p in command.params if p.opts[0].startswith("-")]
    assert text
    assert [names for names in options if not any(name in text for name in names)] == []


def test_each_setting_and_preset():
    page = PAGES[ROOT / "docs/configuration.md"]
    assert [key for key in [*keys(Config), *PRESETS] if f"`{key}`" not in page] == []
    page += PAGES[ROOT / "docs/training.md"]
    assert [key for key in keys(TrainingConfig) if f"`{key}`" not in page] == []


def test_the_readme_lists_each_page():
    readme = PAGES[ROOT / "README.md"]
    assert [p.name for p in ROOT.glob("docs/*.md") if f"docs/{p.name}" not in readme] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[path]):
        target = (path.parent / file).resolve() if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target].lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
