"""The public suffix list, as its package ships it. Nothing is downloaded."""

from functools import cache
from typing import Any

DISTRIBUTION = "publicsuffixlist"


@cache
def suffix_list() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=True)


def is_top_level(label: str) -> bool:
    return suffix_list().publicsuffix(f"a.b.{label}", accept_unknown=False) is not None or label == "za"
