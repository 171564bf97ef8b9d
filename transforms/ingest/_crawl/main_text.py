"""Finds a page's main text from the page alone.

Page furniture is removed, the element that holds most of the prose is chosen, and Resiliparse makes
text of that.
"""

import re
from functools import lru_cache

from resiliparse.extract.html2text import extract_plain_text
from selectolax.lexbor import LexborNode

from transforms.ingest._crawl.nesting import DEEPEST, check_depth
from transforms.ingest._crawl.prose import Prose, length

LEAST_PROSE, LEAST_PROSE_SHARE = 200, 0.05
"""With fewer of a page's characters in paragraphs, they do not show where the main text is."""
MAIN_SHARE = 0.8

_NEVER_TEXT = "script,style,noscript,svg,iframe,button,select,textarea,dialog,rt,rp,#comments"
_FURNITURE_TAGS = ("nav", "footer", "aside", "figcaption")
_NAMED_TAGS = (
    "div",
    "section",
    "ul",
    "ol",
    "li",
    "p",
    "span",
    "header",
    "form",
    "table",
    "dl",
    "h2",
    "h3",
    "h4",
)
_MAYBE_FURNITURE = f"{','.join(_FURNITURE_TAGS)},:is({','.join(_NAMED_TAGS)}):is([class],[id])"
_FURNITURE_NAME = re.compile(
    r"(?<![a-z])(?:comment(?!ary)|sidebar|related|share(?!holder)|sharing|social|newsletter|cookie|consent"
    r"|navbar|promo(?![a-z])"
    r"|caption|breadcrumb|footer|advert|byline|author(?!i[tzs])|recommend|subscri|disclaimer|credits?(?![a-z]))"
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WITHIN_TEXT = {"p", "blockquote", "ul", "ol", "dl", "li", "dd"}
_JUDGED_ATTRIBUTES = {"class", "rel", "itemprop"}
_INDENTED = re.compile(r"\n(?=[ \t])")
_MARGIN = "\ufdd0"
"""No character of any text. It keeps the indentation of code while other lines are trimmed."""
_AD_LABEL = re.compile(r"\W*(advert(isement)?s?|sponsored( content| links?)?)\W*", re.IGNORECASE)


def main_text(body: LexborNode) -> str:
    """One line for each block. It changes the tree."""
    for element in body.css(_NEVER_TEXT):
        element.decompose(recursive=False)
    prose = Prose(body)
    half = prose[body] / 2
    # Only furniture that holds prose can sway the choice. Of the rest, most lies outside what is chosen.
    _remove_furniture(prose.holders(), prose, half)
    main = _main_element(body, prose)
    _remove_furniture(
        [each for each in main.css(_MAYBE_FURNITURE) if each.mem_id != main.mem_id], prose, half
    )
    _protect(main)
    # Resiliparse takes lists near the top of the tree for menus, so the text is put a few levels down.
    # Without the role, it would choose an element of its own by class name.
    frame = '<section role="main">' * 5 + ("<table>" if main.tag in ("tbody", "tr") else "")
    html = frame + (main.inner_html or "")
    if html.count("</") > DEEPEST:
        check_depth(main)
    text = extract_plain_text(
        html, main_content=True, list_bullets=False, alt_texts=False, comments=False, post_meta=False
    )
    return _tidy(text, main)


@lru_cache(maxsize=1 << 15)
def _is_furniture_name(name: str) -> bool:
    return bool(_FURNITURE_NAME.search(_WORD_START.sub(" ", name).lower()))


def _is_furniture(element: LexborNode) -> bool:
    if element.tag not in _NAMED_TAGS:
        return element.tag in _FURNITURE_TAGS
    return any(map(_is_furniture_name, f"{element.attrs.get('class')} {element.id}".split()))


def _remove_furniture(candidates: list[LexborNode], prose: Prose, most_prose: float) -> None:
    """Wrappers of a whole article have names such as `with-sidebar`, so what holds much prose stays."""
    for element in [each for each in candidates if _is_furniture(each) and prose[each] <= most_prose]:
        prose.forget(element)
        if element.tag != "span" and element.parent:
            # Or the words on its two sides would run together.
            element.insert_before(element.parser.create_node("br"))
        element.decompose(recursive=False)


def _main_element(body: LexborNode, prose: Prose) -> LexborNode:
    total, main = prose[body], body
    if total < max(LEAST_PROSE, LEAST_PROSE_SHARE * length(body)):
        return body
    while inner := next((child for child in main.iter() if prose[child] >= MAIN_SHARE * total), None):
        if _is_one_of_several(inner, main, prose):
            break
        main = inner
    return main


def _is_one_of_several(element: LexborNode, parent: LexborNode, prose: Prose) -> bool:
    """The longest section of a text, or a long paragraph, quotation or list in it, is not the whole text."""
    kind = element.tag, element.attrs.get("class")
    alike = [each for each in parent.iter() if prose[each] and (each.tag, each.attrs.get("class")) == kind]
    return element.tag in _WITHIN_TEXT or len(alike) > 1


def _protect(main: LexborNode) -> None:
    """Keeps Resiliparse from dropping words of a sentence and quoted posts, and code from being trimmed."""
    for element in main.css("p time"):
        element.unwrap()
    for element in main.css("p a,blockquote"):
        for name in _JUDGED_ATTRIBUTES.intersection(element.attributes):
            del element.attrs[name]
    for code in main.css("pre"):
        for text in [node for node in code.traverse(include_text=True) if node.is_text_node]:
            if "\n" in (content := text.text()):
                text.replace_with(_INDENTED.sub(f"\n{_MARGIN}", content))


def _tidy(text: str, main: LexborNode) -> str:
    trimmed = (line.strip() for line in text.replace("\xa0", " ").splitlines())
    lines = [line.replace(_MARGIN, "") for line in trimmed if not _AD_LABEL.fullmatch(line)]
    lines = [line for line in lines if line.strip()]
    # A heading at the very end stood over links that are gone.
    headings = {" ".join(each.text().split()) for each in main.css("h2,h3,h4,h5,h6")}
    while len(lines) > 1 and lines[-1] in headings:
        lines.pop()
    return "\n".join(lines)
