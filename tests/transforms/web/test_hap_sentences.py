import pytest

from transforms.web.hap import sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["It rained.", "Did it?", '"Yes!"', "(So they say.)", "then it stopped"],
        ["Dr. Lee and J. Smith paid 3.50, e.g. for tea.", "So..."],
        ["下雨了。", "是吗？"],
    ],
)
def test_sentences_end_at_their_marks(expected):
    assert sentences(" ".join(expected)) == sentences("\r\n".join(expected) + "\n") == expected
