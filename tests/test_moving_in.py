"""docs/moving-in.md claims no step that is not here, and calls none lacking that is."""

import re

import pytest

from dpk_assets.recipe.data_juicer.operators import NEAREST, SAME_AS
from tests.transform_kit import ROOT
from transforms import registry

PAGE = (ROOT / "docs/moving-in.md").read_text()
STEPS = set(registry.built_in())


def names(text):
    return set(re.findall(r"`([a-z][a-z0-9_]*)`", text))


def table(tool):
    """The names in each row's first cell, and its second cell."""
    (found,) = re.findall(rf"^\| {tool} \| Here \|\n\|-.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
    return [(names(row.split("|")[1]), row.split("|")[2].strip()) for row in found.splitlines()]


@pytest.mark.parametrize("tool", ["Data-Juicer", "datatrove", "Data Prep Kit"])
def test_each_name_of_ours_is_a_step_or_an_option_of_one_in_its_row(tool):
    for theirs, ours in table(tool):
        is_same = ours.startswith("The same name")
        assert theirs <= STEPS if is_same else not theirs & STEPS, ours
        kinds = [registry.find(step).load() for step in (theirs | names(ours)) & STEPS]
        assert names(ours) <= STEPS.union(*(kind.model_fields for kind in kinds)), ours


def test_data_juicers_operators_are_counted_and_described():
    here = set().union(*(theirs for theirs, ours in table("Data-Juicer") if not ours.startswith("Lacking")))
    assert f"{len(here)} are here" in " ".join(PAGE.split())
    assert here - STEPS == SAME_AS.keys()
    assert here - SAME_AS.keys() <= names((ROOT / "docs/data-juicer.md").read_text())


def test_advice_on_a_lacking_operator_names_a_step():
    assert {*NEAREST.values(), *SAME_AS.values()} <= STEPS
    assert not NEAREST.keys() & STEPS
