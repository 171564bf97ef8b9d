"""Measures a page's visible text as BeautifulSoup with `html.parser` does, without building a tree.

One pass in linear time, whatever the page holds, and the same on every version of Python.
"""

import re
from collections import defaultdict
from html import unescape
from html.entities import html5
from math import inf

# Before Python 3.11.5, a possessive group keeps part of a failed try unless `|(?!)` ends it.
_ATTRIBUTES = r"""(?:[\s/]*+[^\s/>][^\s/=>]*+(?:\s*+=++\s*+(?:"[^"]*+"|'[^']*+'|[^>\s]*+)|(?!))?+|(?!))*+"""
_MARKUP = re.compile(
    rf"""<(?:
        (?P<start>[a-zA-Z][^\t\n\r\f />]*+) {_ATTRIBUTES} (?P<tail>[\s/]*+) (?:>|\Z)
      | /(?:\s++(?=[a-zA-Z][-.a-zA-Z0-9:_]*+\s*+>))? (?P<end>[a-zA-Z][^\t\n\r\f />]*+) [^>]*+ (?:>|\Z)
      | !--.*?(?:--\s*+>|\Z)
      | !\[(?i:CDATA)\[ (?P<cdata>.*?) (?:\]\s*+\]\s*+>|\Z)
      | (?P<error>!\[(?!(?i:if|else|endif|cdata|temp|ignore|include|rcdata)\b))
      | [!?/][^>]*+(?:>|\Z)
    )""",
    re.VERBOSE | re.DOTALL,
)
_RAW_TEXT_END = {name: re.compile(rf"</\s*+{name}\s*+>", re.IGNORECASE) for name in ("script", "style")}
_REFERENCE = re.compile(
    r"&(?:([a-zA-Z][-.a-zA-Z0-9]*+)|#(?:[0-9]{1,20}+|[xX][0-9a-fA-F]{1,20}+)(?![0-9a-fA-F]));?"
)
_SPACES = " \n\t\f\r"
_VOID = frozenset(
    "area base basefont bgsound br col command embed frame hr image img input isindex keygen link "  # noqa: SIM905
    "menuitem meta nextid param source spacer track wbr".split()
)
_HIDING, _KEEPING_SPACES = frozenset({"template", "rt", "rp"}), frozenset({"pre", "textarea"})


def is_text_rich(page: str) -> bool:
    """Whether the visible text is over 100 characters and a fifth of the page, or cannot be told."""
    limit = max(100, len(page) // 5)
    visible = visible_length(page, stop_above=limit)
    return visible is None or visible > limit


def visible_length(page: str, stop_above: float = inf) -> int | None:
    """The characters outside markup, scripts and styles. None where `html.parser` gives up."""
    stack: list[str] = []
    # How many elements of each name are open or, for void ones, may yet get a needless end tag.
    opened: defaultdict[str, int] = defaultdict(int)
    length = at = hiding = keeping_spaces = 0
    pending = ""
    while match := _MARKUP.search(page, at):
        start, tail, end, cdata, error = match.groups()
        if error:
            return None
        markup_start, markup_end = match.span()
        if page[markup_end - 1] != ">":
            break  # Markup that never ends is text.
        pending += page[at:markup_start]
        at = markup_end
        name = (start or end or "").lower()
        if end and name in _VOID and opened[name]:
            opened[name] -= 1
            continue
        if pending:
            length += 0 if hiding else _text_length(pending, keeping_spaces)
            pending = ""
            if length > stop_above:
                return length

        if end:
            while opened[name]:
                closed = stack.pop()
                opened[closed] -= 1
                hiding -= closed in _HIDING
                keeping_spaces -= closed in _KEEPING_SPACES
                if closed == name:
                    break
        elif name in _RAW_TEXT_END and not tail.endswith("/"):
            raw_end = _RAW_TEXT_END[name].search(page, at)
            at = raw_end.end() if raw_end else len(page)
        elif start and not tail.endswith("/"):
            opened[name] += 1
            if name not in _VOID:
                stack.append(name)
                hiding += name in _HIDING
                keeping_spaces += name in _KEEPING_SPACES
        elif cdata is not None:
            length += len(cdata) if keeping_spaces or cdata.strip(_SPACES) else 1
    rest = pending + page[at:]
    return length + (_text_length(rest, keeping_spaces) if rest and not hiding else 0)


def _text_length(text: str, keeping_spaces: int) -> int:
    if "&" in text:
        text = _REFERENCE.sub(_character, text)
    return len(text) if keeping_spaces or text.strip(_SPACES) else 1


def _character(reference: re.Match[str]) -> str:
    if name := reference[1]:
        return html5.get(f"{name};", f"&{name}")
    return unescape(reference[0]) or "\ufffd"
