"""The manual's examples run, its links lead somewhere, and the README shows real output."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GALLERY = ROOT / "docs" / "gallery.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


EXAMPLES = [page for page in PAGES if blocks(page, "python") and page != GALLERY]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "example"})


def test_every_model_in_the_gallery_is_solved_natively_and_proved():
    (setting, *models), names = blocks(GALLERY, "python"), {}
    exec(setting, names)
    assert len(models) == GALLERY.read_text("utf-8").count("\n![") > 0
    for code in models:
        exec(code, names)
        stats = names.pop("problem").solver_stats
        assert stats.solver_name == "native", code
        assert stats.extra_stats.optimal and stats.extra_stats.is_bound, code


def test_the_readme_shows_what_its_example_prints(capsys):
    def without_rounding(text):
        return re.sub(r"\d\.\de[-+]\d\d( \(worst column: \w+\))?", "~", text)

    exec(blocks(PAGES[0], "python")[0], {})
    shown = blocks(PAGES[0], "text")[0]
    assert without_rounding(capsys.readouterr().out) == without_rounding(shown)


def test_ci_runs_the_readmes_test_command():
    assert blocks(PAGES[0], "sh")[1].strip() in (ROOT / ".ci" / "run").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
