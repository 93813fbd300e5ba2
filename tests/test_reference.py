"""docs/api.md is written from the docstrings. UPDATE_DOCS=1 renews it."""

import inspect
import os
import re
import sys

import pytest
from helpers import ROOT, reference

import pgmcount

MARK = "<!-- The rest is written from the docstrings, by UPDATE_DOCS=1 pytest tests/test_reference.py -->\n\n"


def test_the_page_says_what_the_docstrings_say():
    page = ROOT / "docs/api.md"
    opening, shown = page.read_text("utf-8").split(MARK)
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(opening + MARK + reference.reference(), "utf-8")
    else:
        assert shown == reference.reference()


@pytest.mark.parametrize("name", reference.public_names())
def test_every_argument_and_attribute_is_described(name):
    assert list(reference.faults(name, reference.look_up(name))) == []


def test_an_argument_that_is_left_out_or_misspelt_is_noticed():
    def scale(x, factor):
        """Multiply.

        Parameters
        ----------
        x, fator
            Two numbers.
        """

    faults = list(reference.faults("scale", scale))
    assert faults == ["scale does not describe factor", "scale has no argument fator"]


@pytest.mark.parametrize("name", reference.public_names())
def test_every_class_that_a_user_can_reach_is_public(name):
    thing = reference.look_up(name)
    if inspect.isclass(thing):
        annotations = reference.attributes(thing).values()
    else:
        annotations = [inspect.signature(thing).return_annotation]
    words = re.findall(r"\w+", " ".join(map(reference.type_text, annotations)))
    namespace = vars(sys.modules[inspect.unwrap(thing).__module__])
    classes = [namespace[word] for word in words if inspect.isclass(namespace.get(word))]
    ours = {cls.__name__ for cls in classes if cls.__module__.startswith("pgmcount.")}
    assert ours <= set(pgmcount.__all__)
