import time

import pytest
from pydantic import ValidationError

from tests.data_prep_kit import assert_same_rows, recorded
from tests.transform_kit import apply
from transforms.general.noop import Noop


def test_data_prep_kits_case():
    options, [(given, expected)], case = recorded("noop", "upstream", "noop_")
    found = apply(Noop(**options), given)
    assert_same_rows(found.rows, expected)
    assert found.stats == {"nrows": case["stats"]["nrows"]}


def test_it_sleeps_as_long_as_it_is_told(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    apply(Noop(sleep_sec=2.5), {"number": [1]})
    assert slept == [2.5]
    with pytest.raises(ValidationError):
        Noop(sleep_sec=-1)
