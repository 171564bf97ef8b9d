"""Finds the numbers of payment cards and of telephones."""

import re
from collections.abc import Iterator

from transforms.screening._spans import Finder, Span, line_before

# Visa, Mastercard, American Express, Diners Club, JCB, Discover and UnionPay: in one piece, or as printed.
_CARD = re.compile(
    rb"(?<![\w.-])(?=4|5[0-8]|2[2-7]|3[04-9]|6)"
    rb"(?:\d{14,16}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\w|[.-]\d)"
)
_DIGITS = re.compile(rb"(?<![\w./+-])(?:\(?\+ ?|\()?\d(?:[ ()./-]{0,3}\d){6,}+(?!/?\w)")
_ANNOUNCEMENT = re.compile(
    rb"(?i)(?:phone|\b(?:tel|t\xc3\xa9l|telefon|fax|call|cell|mobile?|whatsapp|voice))"
    rb"(?:[\W_]{1,4}(?:number|no|me|us|at|on|is)){0,3}[\W_]{0,8}$"
)
_TELLING_FORM = re.compile(
    rb"\(?\+[1-9]\d{0,2}[ ()-][\d ()/-]{7,20}|\+[1-9]\d{9,14}"
    rb"|(?:1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d-)[2-9]\d\d-\d{4}"  # North American.
)
_DATE = re.compile(rb"(?:(?:19|20)\d\d[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:19|20)\d\d)(?: \d\d?)?")


def _cards(text: bytes) -> Iterator[Span]:
    for match in _CARD.finditer(text):
        digits = [byte - ord("0") for byte in reversed(match[0]) if byte not in b" -"]
        checksum = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
        if checksum % 10 == 0 and (len(digits) == 16 or digits[-1] == 3):
            yield Span(*match.span(), "CREDIT_CARD")


def _telephones(text: bytes) -> Iterator[Span]:
    """Most runs of digits are a valid number somewhere, so its form or the words before it must say so."""
    for run in _DIGITS.finditer(text):
        if _TELLING_FORM.fullmatch(run[0]) or (
            _ANNOUNCEMENT.search(line_before(text, run.start(), 40)) and not _DATE.fullmatch(run[0])
        ):
            yield Span(*run.span(), "PHONE_NUMBER")


NUMBERS = [
    Finder({"CREDIT_CARD"}, r"[0-9]{4}[ -]?[0-9]{4}", _cards),
    Finder({"PHONE_NUMBER"}, r"[0-9][0-9 ()./-]{5}[0-9]", _telephones),
]
