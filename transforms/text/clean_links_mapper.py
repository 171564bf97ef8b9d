from typing import ClassVar

from transforms.text._pattern_mapper import PatternMapper

# The language of John Gruber's liberal URL pattern (public domain), which Data-Juicer uses.
# Engines differ on which letters equal a to z when case is ignored, so they are spelt out.
LETTER = "A-Za-z\u0130\u017f\u212a"
SCHEME = rf"[{LETTER}][\w-]+:(?:/{{1,3}}|[{LETTER}0-9%])"
WWW = r"[Ww]{3}\d{0,3}\."
HOST = rf"[-.0-9{LETTER}]+\.[{LETTER}]{{2,4}}/"
PLAIN = r"[^\s()<>]"
BRACKETS = rf"\((?:{PLAIN}|\({PLAIN}+\))*\)"
LAST = r"""[^\s()<>\[\]{}`!;:'".,?«»“”‘’]"""


class CleanLinksMapper(PatternMapper):
    """Removes URLs, and whatever else looks like `scheme:rest`, `www.rest` or `host.tld/rest`."""

    default_pattern: ClassVar[str] = (
        rf"\b((?:{SCHEME}|{WWW}|{HOST})(?:{PLAIN}|{BRACKETS})+(?:{BRACKETS}|{LAST}))"
    )
