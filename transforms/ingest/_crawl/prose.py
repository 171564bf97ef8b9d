"""Weighs how much running text each element of a page holds."""

from selectolax.lexbor import LexborNode

from transforms.ingest._crawl.nesting import DEEPEST, too_deep

SHORTEST_PARAGRAPH = 40


def length(node: LexborNode) -> int:
    return len(node.text(strip=True))


class Prose:
    """Characters in paragraphs of some length. Links count against a paragraph."""

    def __init__(self, body: LexborNode) -> None:
        # By `mem_id`, since nodes compare by their HTML.
        self._weights: dict[int, int] = {}
        self._holders: dict[int, LexborNode] = {}
        for paragraph in body.css("p:not(a p)"):
            if (weight := length(paragraph)) >= SHORTEST_PARAGRAPH:
                weight -= 2 * sum(map(length, paragraph.css("a")))
                self._add(paragraph, weight if weight >= SHORTEST_PARAGRAPH else 0)
        # Older pages part their paragraphs with line breaks.
        blocks = (each.parent for each in body.css(":is(div,td,font,body)>br"))
        for block in {block.mem_id: block for block in blocks if block}.values():
            lengths = (length(node) for node in block.iter(include_text=True) if node.is_text_node)
            self._add(block, sum(each for each in lengths if each >= SHORTEST_PARAGRAPH))

    def __getitem__(self, element: LexborNode) -> int:
        return self._weights.get(element.mem_id, 0)

    def holders(self) -> list[LexborNode]:
        return list(self._holders.values())

    def forget(self, element: LexborNode) -> None:
        """Call it before the element leaves the tree."""
        self._add(element, -self[element])

    def _add(self, element: LexborNode | None, weight: int) -> None:
        for _ in range(DEEPEST):
            if element is None or not weight:
                return
            key = element.mem_id
            self._weights[key], self._holders[key] = self._weights.get(key, 0) + weight, element
            element = element.parent
        raise too_deep()
