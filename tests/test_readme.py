import re

from fresh import ROOT, python

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]


def test_the_examples_print_what_they_promise():
    sentiment, regression = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    great, dull = map(float, re.findall(r"[\d.]+(?:e-?\d+)?", python(sentiment, cwd=ROOT)))
    assert great > 0.5 > dull
    assert python(regression).split() == ["[[1.]", "[2.]]"]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    def leads_somewhere(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    prose = {page: re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S) for page in PAGES}
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)", prose[page])]
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []
