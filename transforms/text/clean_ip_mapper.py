import re
from ipaddress import ip_address
from typing import ClassVar

from transforms.shared.patterns import PatternMapper, Span

NAMES_A_NUMBER = re.compile(r"(?i)(?:\b(?:ver|release|section|chapter|clause|oid)|version|§)s?[\s.:=\"']*$")
NETWORK_WORD = re.compile(r"(?i)\bip|inet|ping|ssh|host|addr|server|dns|proxy|gateway|rout|mask|://|地址")
PORT_OR_MASK = re.compile(r"[:/]\d")
GOES_ON = re.compile(r"[0-9A-Za-z_]")


class CleanIpMapper(PatternMapper):
    """Removes IPv4 and IPv6 addresses, private ones too.

    Versions, section numbers and longer runs of numbers stay. So does `3.2.1.4`, with its small numbers,
    unless it has a port or stands near a word such as `IP` or `server`.
    """

    version = 1
    candidate: ClassVar[str] = (
        r"[0-9]+(?:\.[0-9]+){3,}|[0-9A-Fa-f]{3,}(?:::?[0-9A-Fa-f]+){1,}(?:(?:\.[0-9]+){3}|::)?"
    )

    @staticmethod
    def confirm(text: str, start: int, end: int) -> Span | None:
        written, before = text[start:end], text[max(0, start - 40) : start]
        if "." in written and ":" in written and "::" not in written and written.count(":") < 6:
            return CleanIpMapper.confirm(text, start + written.rindex(":") + 1, end)
        try:
            address = ip_address(written)
        except ValueError:
            return None
        if GOES_ON.fullmatch(before[-1:]) and not before[:-1].endswith("\\"):
            return None
        if address.version == 6:
            # `cafe::add` is C++, and `[2000::10]` a slice.
            is_usual = written[0] in "23" and len(re.findall(r"\w+", written)) > 2
            is_plain = (
                is_usual or written.lower().startswith(("fe80", "fc", "fd", "ff0")) or "::" not in written
            )
            return (start, end) if is_plain and not GOES_ON.match(text, end) else None
        if NAMES_A_NUMBER.search(before):
            return None
        is_small = 0 < address.packed[0] < 20 and max(address.packed) < 30 and not written.startswith("10.0.")
        in_context = PORT_OR_MASK.match(text, end) or NETWORK_WORD.search(before[-25:].rpartition("\n")[2])
        return (start, end) if in_context or not is_small else None
