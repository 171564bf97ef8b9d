"""Finds e-mail addresses and public IP addresses, and not the code that looks like them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from itertools import pairwise
from zlib import crc32

from transforms.screening._domains import is_top_level
from transforms.screening._spans import Finder, Span, line_after, line_before

# The patterns begin with a fixed character, which `re` finds quickly, and look back from there.
_ACCENTED = rb"[\xc3-\xc5][\x80-\xbf]"
_LABEL = rb"(?:[A-Za-z0-9-]|%s){1,63}" % _ACCENTED
_DOMAIN = re.compile(rb"@(?<=[\w+\x80-\xbf-]@)((?>%s(?:\.%s){1,8}))(?!_\w|@)" % (_LABEL, _LABEL))
_BACKWARDS_LOCAL = re.compile(rb"(?:[\w.%+-]|[\x80-\xbf][\xc3-\xc5]|(?<=[A-Za-z])'(?=[OoDd]\b))+")
_LEADING_MARKS = re.compile(rb"(?:.*\.\.)?[._%+-]*")
_ESCAPE = re.compile(rb"[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|")
_USUAL_ENDINGS = (".com", ".org", ".net", ".edu", ".gov")
# Extracted text runs on without a space.
_RUN_ON = re.compile(r"(.+\.(?:com|org|net|edu|gov))[.A-Z\d-].*|(.+\.[a-z]{2})(?:\.?[A-Z][a-z]+|\d+|-+)")
_RESERVED = re.compile(r"(?:.*\.)?example\.(?:com|org|net|edu)")
_PRIVATE_NETWORKS = {"corp", "internal", "intra", "lan", "local"}
# A matrix product, a picture for dense screens or a package's version.
_NO_DOMAIN = re.compile(r"(?:self|this|np|torch)\..*|(?:\dx|v?\d+(?:\.[\dx]+)+|v\d+)\.[a-z]+")
# A repository, a label in Kotlin or an algorithm of SSH.
_NO_PERSON = re.compile(rb"(?:git|hg|this|super|return)@.*|(?:zlib|.*[\d-].*)@(?:openssh\.com|libssh\.org)")
_LOGIN_COMMAND = re.compile(rb".*\b(?:ssh|scp|sftp|rsync|ssh-copy-id)((?: .*)?) ")
_URL_START = re.compile(rb"://(?:[^\s/@]*:)?$")
_PATH = re.compile(rb"[/~*$]|\.\w|^\.$")

_IPV4 = re.compile(rb"\.(?<=\d\.)\d{1,3}\.\d{1,3}\.\d{1,3}(?![\w]|\.\d)")
_FIRST_NUMBER = re.compile(rb"(?:(?<![\w.])|(?<=\\[nrt]))\d{1,3}$")
_IPV6 = re.compile(rb":(?<=(?<![\w:.])[23][0-9a-fA-F]{3}:)[0-9a-fA-F:]{3,33}[0-9a-fA-F](?![\w])")
_NETWORK_WORD = re.compile(
    r"(?i:(?<![a-z])(?:ips?|ipv4|inet|ping|ssh|telnet|peers?)(?![a-z])|host|addr|server|dns|connect|proxy|gateway)"
    r"|[a-z]I[Pp]|adress|Adress|地址|服务器|アドレス|адрес".encode()
)
_VERSION = re.compile(
    rb"""(?i)(?:\b(?:ver|release|section|chapter|clause|build|oid)|version|identifier|\xc2\xa7)s?[\s.:="'>(`]*$"""
    rb"|[\w\]][=<>~!]=$|[a-z]-$"
)
_PORT = re.compile(rb":\d{2,5}\b")
_NETWORK_SIZE = re.compile(rb"/(?:\d|1\d|2[0-4])\b")
_DRAWING = re.compile(rb"\d-\.?\d|[ -]\.\d")
_RESOLVERS = {
    *(
        "8.8.8.8",
        "8.8.4.4",
        "1.1.1.1",
        "1.0.0.1",
        "9.9.9.9",
        "149.112.112.112",
        "76.76.19.19",
        "76.223.122.150",
    ),
    *("208.67.222.222", "208.67.220.220", "8.26.56.26", "8.20.247.20", "94.140.14.14", "94.140.15.15"),
    *("2001:4860:4860::8888", "2001:4860:4860::8844", "2606:4700:4700::1111", "2606:4700:4700::1001"),
}


def _emails(text: bytes) -> Iterator[Span]:
    for match in _DOMAIN.finditer(text):
        at, domain = match.start(), _mail_domain(match[1].decode())
        if not domain or (start := _local_start(text, at)) == at:
            continue
        end = at + 1 + len(domain.encode())
        if text.startswith(b"(", match.end()) and not domain.endswith(_USUAL_ENDINGS):
            continue  # `a@b.dot(c)`
        if not _NO_PERSON.fullmatch(text, start, end) and not _is_login(line_before(text, start, 120)):
            yield Span(start, end, "EMAIL_ADDRESS")


def _is_login(before: bytes) -> bool:
    """Whether a user and a host come next: in a URL, or after `ssh` with only options and paths between."""
    if command := _LOGIN_COMMAND.fullmatch(before):
        pairs = pairwise([b"", *command[1].split()])
        return all(
            word.startswith(b"-") or last.startswith(b"-") or _PATH.search(word) for last, word in pairs
        )
    return bool(_URL_START.search(before))


def _local_start(text: bytes, at: int) -> int:
    local = _BACKWARDS_LOCAL.match(text[max(0, at - 80) : at][::-1])
    start = at - (local.end() if local else 0)
    # In a string, `\n@pytest.fixture` has no local part.
    for lead in (_ESCAPE, _LEADING_MARKS) if text[start - 1 : start] == b"\\" else (_LEADING_MARKS,):
        start = found.end() if (found := lead.match(text, start, at)) else start
    return start


def _mail_domain(written: str) -> str:
    """As much of it as could receive mail."""
    candidates = [written]
    if run_on := _RUN_ON.fullmatch(written):
        candidates.append(run_on[1] or run_on[2])
    for domain in candidates:
        name = domain.lower()
        if _RESERVED.fullmatch(name) or _NO_DOMAIN.fullmatch(name):
            break
        if (last := name.rpartition(".")[2]) in _PRIVATE_NETWORKS or is_top_level(last):
            return domain
    return ""


def _ips(text: bytes) -> Iterator[Span]:
    for match in _IPV4.finditer(text):
        if first := _FIRST_NUMBER.search(text, max(0, match.start() - 3), match.start()):
            start, end = first.start(), match.end()
            if _is_public(text[start:end]) and _is_used_as_address(text, start, end):
                yield Span(start, end, "IP_ADDRESS")
    for match in _IPV6.finditer(text):
        address = text[match.start() - 4 : match.end()]
        # With fewer groups it is a slice, such as `[2000::10]`.
        if len(address.replace(b"::", b":").split(b":")) > 2 and _is_public(address):
            yield Span(match.start() - 4, match.end(), "IP_ADDRESS")


def _is_public(written: bytes) -> bool:
    with suppress(ValueError):
        address = ip_address(written.decode())
        return address.is_global and not address.is_multicast and str(address) not in _RESOLVERS
    return False


def _is_used_as_address(text: bytes, start: int, end: int) -> bool:
    """Most runs of four numbers are versions or section numbers."""
    before, after = line_before(text, start, 120), line_after(text, end, 120)
    numbers = [*map(int, text[start:end].split(b"."))]
    if before.endswith(b"://") or _PORT.match(after):
        return True
    if (
        _VERSION.search(before[-20:])
        or numbers[2:] == [0, 0]
        or (not numbers[3] and _NETWORK_SIZE.match(after))
    ):
        return False
    # Numbers this small are an address only right after such a word.
    if numbers[0] < 20 and max(numbers) < 50:
        before, after = before[-30:], after[:15]
    if before.endswith(b"@") or _NETWORK_WORD.search(before + b" " + after):
        return True
    unlike_a_version = numbers[0] >= 20 and max(numbers) >= 100 and sum(n < 10 for n in numbers) < 2
    return unlike_a_version and not _DRAWING.search(before[-20:] + b"x" + after[:20])


def stand_in(address: bytes) -> bytes:
    """An address that is reserved for documentation. Millions share each, so it tells nothing."""
    return (b"2001:db8::%x" if b":" in address else b"192.0.2.%d") % (crc32(address.lower()) % 254 + 1)


ADDRESSES = [
    Finder({"EMAIL_ADDRESS"}, r"[^\s]@[^\s.]+\.", _emails),
    Finder({"IP_ADDRESS"}, r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]|[0-9a-fA-F]{3}:[0-9a-fA-F]*:", _ips),
]
