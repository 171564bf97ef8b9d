"""A number of tokens as people write it."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_UNITS = {"": 0, "k": 3, "m": 6, "b": 9, "t": 12}


def _parsed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    written = re.sub(r"_|,(?=\d{3}\b)", "", value.strip().lower())
    if not (match := re.fullmatch(r"(\d{1,18}(?:\.\d{1,18})?(?:e\+?\d\d?)?) ?([kmbt]?)", written)):
        raise ValueError("it must be a number of tokens, such as 400000, 50M or 2.5B")
    return Decimal(match[1]).scaleb(_UNITS[match[2]])


TokenCount = Annotated[int, BeforeValidator(_parsed), Field(gt=0, lt=1 << 60)]
