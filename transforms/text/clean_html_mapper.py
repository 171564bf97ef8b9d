import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import ClassVar

import pyarrow as pa

from transforms.base import Context, Filter, Verdict
from transforms.shared.operators import ALIASES

UNSEEN = ["script", "style", "template", "noscript", "iframe", "noembed", "noframes"]
BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dl,dt,fieldset,figcaption,figure,footer,form,"
    "h1,h2,h3,h4,h5,h6,header,hr,li,main,nav,ol,option,p,pre,section,summary,table,title,tr,ul"
)
# Noncharacters, which Unicode sets aside for such use. They mark where the layout has a gap.
LINE, CELL, ITEM = "\ufdd0", "\ufdd1", "\ufdd2"
GAP = re.compile(rf"[{LINE}{CELL}{ITEM}][\s{LINE}{CELL}{ITEM}]*")
UNMARKED = dict.fromkeys(map(ord, LINE + CELL + ITEM))


class CleanHtmlMapper(Filter):
    """Turns HTML into all the text that it shows. Scripts and styles go, and a list's items start with `*`.

    Blocks and table cells that would run together are parted. A text with thousands of unclosed tags goes
    as `too_deep`. To take only the main text of whole pages, read them with `crawl`.
    """

    role = "Mapper"
    aliases: ClassVar[Mapping[str, str]] = ALIASES

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def state(self) -> Mapping[str, str]:
        return {"selectolax": version("selectolax")}

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        from transforms.shared.html_depth import has_too_many_unclosed

        texts = batch[self.text_column].to_pylist()
        too_deep = [has_too_many_unclosed(text or "") for text in texts]
        shown = [
            text if deep or not text else _shown(text) for text, deep in zip(texts, too_deep, strict=True)
        ]
        detail = "it has thousands of unclosed tags"
        return Verdict(too_deep, "too_deep", detail, columns={self.text_column: shown})


def _shown(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    if "<" not in html and "&" not in html:
        return html
    tree = LexborHTMLParser(html)
    tree.strip_tags(UNSEEN)
    for node in tree.css(f"{BLOCKS},td,th"):
        is_cell = node.tag in ("td", "th")
        node.insert_before(CELL if is_cell else LINE + ITEM if node.tag == "li" else LINE)
        node.insert_after(CELL if is_cell else LINE)
    return GAP.sub(_gap, tree.text())


def _gap(marks: re.Match[str]) -> str:
    """The white space that is there, or else the least that parts its two sides."""
    gap, start = marks[0], marks.start()
    spaces, before = gap.translate(UNMARKED), marks.string[start - 1] if start else "\n"
    if ITEM in gap:
        spaces = spaces.rstrip(" \t")
        return spaces + ("*" if (before + spaces).endswith("\n") else "\n*")
    if marks.end() == len(marks.string) or "\n" in before + spaces:
        return spaces
    return "\n" + spaces if LINE in gap else spaces or "\t"
