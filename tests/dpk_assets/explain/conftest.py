import pytest

from tests.dpk_assets.explain.explain_kit import build_code


@pytest.fixture(scope="package")
def code(tmp_path_factory):
    """An output with every kind of fate. Tests may write its report, and nothing else."""
    return build_code(tmp_path_factory.mktemp("code"))
