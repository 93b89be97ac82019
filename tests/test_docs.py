import doctest
import re
from pathlib import Path

import pytest

import structrl
from structrl.catalog import BLOCKS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = {
    f"{page.parent.name}-{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(workdir, name):
    exec(EXAMPLES[name], {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", [name for names in BLOCKS.values() for name in names])
def test_each_block_has_an_example_that_runs(name):
    exec(EXAMPLES["reference-index-0"], imports := {})
    example = doctest.DocTestParser().get_doctest(
        getattr(structrl, name).__doc__, imports, name, None, 0
    )
    assert any(name in line.source for line in example.examples)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_each_recipe_and_example_is_shown():
    shown = "".join(page.read_text("utf-8") for page in PAGES)
    paths = [*ROOT.glob("recipes/*/*.yaml"), *ROOT.glob("examples/*.*")]
    includes = [f'--8<-- "{path.relative_to(ROOT).as_posix()}"' for path in paths]
    assert [line for line in includes if line not in shown] == []


def test_the_results_are_those_of_the_records(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from claims import measures, page

    text = (ROOT / "docs" / "results.md").read_text("utf-8")
    shown = re.findall(r"<!-- (\S+) -->\n\n(.*?)\n<!-- end -->", text, re.S)
    assert len(shown) == text.count("<!-- end -->")
    assert shown == [(name, page.table(name)) for name, _ in shown]
    # With equal spreads, the margin is t(4) = 2.776 times √(2/3).
    assert measures.judge([4, 5, 6], [1, 2, 3]) == (3, pytest.approx(2.267, 1e-3), "**supported**")
    assert measures.judge([1, 2, 3], [4, 5, 6])[2] == "**contradicted**"
    for sample in [3, 4, 5], [1, 2, float("inf")]:
        assert measures.judge(sample, [1, 2, 3])[2].startswith("undecided")
    assert measures.judge([2, 2, 2], [1, 1, 1])[2].startswith("undecided")
