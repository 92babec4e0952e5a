"""What a release made public stays as it is. tests/support/surface.py says what counts as public."""

import json
import re

import pytest
from fresh import ROOT, python

LISTED = set((ROOT / "tests/public_surface.txt").read_text().splitlines())

DESCRIBE = """
    import inspect, json, surface

    defined = {name: x for name, x in surface.values().items() if inspect.isfunction(x) or inspect.isclass(x)}
    bare = [name for name, x in defined.items() if not x.__doc__ and not hasattr(x, "DESCRIPTOR")]
    print(json.dumps({"lines": surface.lines(), "without_docstring": bare}))
"""


@pytest.fixture(scope="module")
def found():
    """From a process of its own, since other tests define ops and names."""
    return json.loads(python(DESCRIBE, cwd=ROOT / "tests/support", OPRACK_DISABLE=""))


def test_the_listing_is_the_public_surface(found):
    gone, new = sorted(LISTED.difference(found["lines"])), sorted(set(found["lines"]) - LISTED)
    differences = "".join([*(f"\n- {line}" for line in gone), *(f"\n+ {line}" for line in new)])
    if gone:
        pytest.fail(
            "A program written against one release must work in every later one, so nothing public may be removed or "
            "changed. Restore what is marked `-`. Only if every old call still means the same, as after adding a last "
            f"parameter with a default, edit its line in tests/public_surface.txt by hand.{differences}",
            pytrace=False,
        )
    if new:
        pytest.fail(
            "These are public, so the next release would promise them for good. Give them an underscore, or list them "
            f"with `.venv/bin/python tests/support/surface.py`.{differences}",
            pytrace=False,
        )


def test_functions_and_classes_have_docstrings(found):
    assert found["without_docstring"] == []


def test_the_docs_mention_the_names_that_are_not_tensorflows():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", pages, re.S))))
    ours = re.compile(r"(oprack\.(pack|distribute|profiler|graph)\.|oprack_)[\w.]+|\$\w+")
    tensorflows = re.compile(r"\.__|\.profiler\.experimental\.|\.distribute\.([A-Z]|(get|has|in)_)")
    names = [match[0] for match in map(ours.match, LISTED) if match and not tensorflows.search(match[0])]
    assert sorted({name for name in names if re.findall(r"\w+", name)[-1] not in mentioned}) == []
