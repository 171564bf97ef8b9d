import pytest

from tests.transform_kit import apply
from transforms.screening.pii_redactor import PiiRedactor

# The card networks' test numbers, and telephone numbers that are kept for fiction.
CARDS = ["4111 1111 1111 1111", "5555-5555-5555-4444", "378282246310005", "3782 822463 10005"]
PHONES = ["+12025550143", "+44 20 7946 0958", "+1 (202) 555-0143", "(202) 555-0143", "202-555-0143"]


def redacted(text, **options):
    return apply(PiiRedactor(**options), {"contents": [text]}).rows.to_pylist()[0]


def without_numbers(text):
    return redacted(text, entities=["CREDIT_CARD", "PHONE_NUMBER"])["contents"]


@pytest.mark.parametrize("number", CARDS + PHONES)
def test_a_number_goes_only_where_its_entity_is_named(number):
    text = f"Hers is {number}. Thanks"
    assert (
        without_numbers(text) == f"Hers is <{'CREDIT_CARD' if number in CARDS else 'PHONE_NUMBER'}>. Thanks"
    )
    assert redacted(text)["contents"] == text


@pytest.mark.parametrize("lead", ["Tel.: ", "call me on ", "My phone number is ", '"fax": "'])
def test_a_word_before_it_makes_any_long_number_a_telephones(lead):
    assert without_numbers(f"{lead}020 7946 0958, please") == f"{lead}<PHONE_NUMBER>, please"


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "x = 0.4111111111111111",
        "order 020 7946 0958",
        "Last Call on 2024-03-15",
        "a call, DOI 10.17487/RFC2418",
        "y = +1.2345678901",
        "Fax 12345",
    ],
)
def test_other_numbers_stay(text):
    assert without_numbers(text) == text


def test_transformed_contents_leaves_no_original():
    row = redacted("Ask kim@mail.org", transformed_contents="new_contents")
    assert row["contents"] == row["new_contents"] == "Ask <EMAIL>"
