import re
from typing import ClassVar

from transforms.shared.patterns import PatternMapper, Span
from transforms.text._domains import OBJECTS, TOP_LEVEL

# Latin, Greek and Cyrillic. In scripts without spaces, the prose touches the address.
LETTER = "A-Za-zÀ-ÖØ-öø-\u024f\u0300-\u036f\u0386-\u052f\u1e00-\u1eff"
MAILBOX = re.compile(rf"(?:[OoDd]['’])?[_0-9{LETTER}]")
NEXT_SENTENCE = re.compile(r"\.([a-z]+)(\.?[A-Z][a-z]+)$")
FILE_TYPES = frozenset({"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "json", "tgz", "service"})


class CleanEmailMapper(PatternMapper):
    """Removes e-mail addresses, in any case.

    Code that only looks like one stays, such as `logo@2x.png`, `x@self.weight` and `git@host.org:path`.
    """

    candidate: ClassVar[str] = (
        rf"(?:[-+._0-9{LETTER}]*[OoDd]['’])?[-+._0-9{LETTER}]+@(?:[-_0-9{LETTER}]+\.)+[{LETTER}]{{2,}}"
    )

    @staticmethod
    def confirm(text: str, start: int, end: int) -> Span | None:
        at = text.index("@", start)
        if text.endswith("\\", 0, start):  # The letter of an escape such as \n.
            start += 1
        start = max(start, text.rfind("..", start, at))
        if not (mailbox := MAILBOX.search(text, start, at)):
            return None
        start = mailbox.start()
        if (glued := NEXT_SENTENCE.search(text, at, end)) and glued[1] in TOP_LEVEL:
            end = glued.start(2)
        name, labels = text[start:at], text[at + 1 : end].lower().split(".")
        if text.endswith("://", 0, start) or (name == "git" and text.startswith((":", "/"), end)):
            return None
        if labels[-1] not in TOP_LEVEL and (
            labels[-1] in FILE_TYPES
            or labels[0] in OBJECTS
            or labels[0].isdigit()
            or 1 in (len(name), len(labels[0]))
            or text.startswith(("(", "[", "_"), end)
        ):
            return None
        return start, end
