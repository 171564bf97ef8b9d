"""Finds licences in a short notice, by their names and their opening words.

Patterns are matched against `plain` words. A notice that names a restricted licence is taken to be under it.
"""

import re
from functools import lru_cache

from transforms.code._spdx import PROPRIETARY_ID, SOME_BSD_ID, UNKNOWN_ID, all_of, normalized

_TAG = re.compile(r"SPDX-License-Identifier\s*:[ \t]*([\w (][\w .+()/-]*)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!\b\w)\.[ \t]*(?:\r?\n|\s(?=\W*[A-Z]))|(?<=\d)\.\s|\n\W*\n")
_USES = "used|sold|resold|copied|reproduced|distributed|redistributed|disclosed|modified|use|sell|resell|copy"
_FORBIDDING = (
    r"proprietary and confidential|confidential and proprietary|(?:strictly|company|highly) confidential"
    r"|(?:confidential|proprietary) (?:information|property|licen[cs]e|source code)|trade secrets? of"
    r"|unauthori[sz]ed (?:copying|use|reproduction|distribution)"
    r"|(?:strictly|expressly) (?:prohibited|forbidden)"
    r"|(?:internal|personal|academic|research|educational|evaluation) (?:use|purposes?) only"
    r"|(?:only|solely) for (?:internal|personal|academic|research|educational|evaluation)"
    r"|(?<!commercial and )(?<!commercial or )non ?commercial(?! (?:and|or) commercial)"
    r"|(?:no|not for) (?:commercial|resale|sale|redistribution)|additional (?:conditions|restrictions) "
    r"(?:apply|below)|following additional (?:conditions|restrictions)|end user licen[cs]e agreement"
    r"|(?:commercial use|sale|selling|resale"
    r"|redistribution)(?: \w+){0,6} (?:prohibited|forbidden|not (?:allowed|permitted))"
    r"|(?:is|are) (?:not permitted|forbidden)|(?:code|file"
    r"|software) is proprietary|licen[cs]e with restrictions?"
    r"|no part of this \w+(?: \w+){0,3} may|use (?:of the software )?is (?:limited|restricted)|eula\b"
    r"|(?:only|solely|exclusively) (?:be used )?(?:for use )?(?:in conjunction "
    r"|in connection )?with(?: \w+){1,5}"
    r" (?:products?|devices?|hardware|chips(?:ets?)?|processors?)|reverse engineer"
    r"|permission is not granted|(?:not|no)(?: \w+){1,8} (?:train\w*"
    r"|machine learning)(?: \w+){0,3} (?:ai|models?)"
    r"|commercial use(?: \w+){0,4} requires|(?:purchase|buy|obtain|requires?) a commercial licen[cs]e"
    rf"|(?:(?:may|must|shall|can) ?not|not (?:allowed|permitted) to) (?:be )?(?:{_USES})\b"
    r"(?!(?: \w+){0,6} except in compliance)"
    r"(?!(?: \w+){0,12} (?:endorse|promote|advertising|publicity|trademarks?|names?)\b)"
)
_GNU = "general public licen[cs]e"
# Each id has the words of which one must occur, which spares most patterns for most notices.
RESTRICTED = {
    "AGPL": ("affero agpl", rf"affero {_GNU}|agpl(?= |v?\d|$)"),
    "LGPL": ("lesser library lgpl", rf"(?:lesser|library) (?:gnu )?(?:{_GNU}|gpl)|lgpl(?= |v?\d|$)"),
    "GPL": (
        "public gpl",
        rf"(?<!affero )(?<!lesser )(?<!library )(?<!lesser gnu )(?:{_GNU}|gpl(?= |v?\d|$)(?! compatib))"
        r"|gnu public licen[cs]e",
    ),
    "GFDL-1.1-or-later": ("documentation gfdl", r"free documentation licen[cs]e|gfdl\b"),
    "MPL": ("mozilla mpl", r"mozilla public licen[cs]e|mpl(?= ?v?[12]| licen)"),
    "EPL": ("eclipse epl", r"eclipse public licen[cs]e|epl(?= ?v?[12])"),
    "CDDL-1.0": ("development cddl", r"common development and distribution licen[cs]e|cddl\b"),
    "CPL-1.0": ("common", r"common public licen[cs]e"),
    "EUPL-1.2": ("european eupl", r"european union public licen[cs]e|eupl\b"),
    "CECILL-2.1": ("cecill", r"cecill\b(?! (?:b|info)\b)"),
    "CPAL-1.0": ("attribution", r"common public attribution licen[cs]e"),
    "CPOL-1.02": ("project cpol", r"code ?project open licen[cs]e|cpol\b"),
    "Sleepycat": ("accompanied", r"accompanied by information on how to obtain complete source"),
    "OSL-3.0": ("open", r"open software licen[cs]e"),
    "APSL-2.0": ("apple", r"apple public source licen[cs]e"),
    "LPPL-1.3c": ("latex", r"latex project public licen[cs]e"),
    "Artistic-1.0-Perl": ("artistic perl", r"artistic licen[cs]e|same (?:terms|licen[cs]e) as (?:the )?perl"),
    "LicenseRef-scancode-rsalv2": ("redis rsal", r"redis source available licen[cs]e|rsal(?:v2)?\b"),
    "SSPL-1.0": ("server sspl", r"server side public licen[cs]e|sspl(?:v1)?\b"),
    "BUSL-1.1": ("business busl bsl", r"business source licen[cs]e|busl\b|bsl 1 1"),
    "Elastic-2.0": ("elastic", r"elastic licen[cs]e"),
    "FSL-1.1-MIT": ("functional fsl", r"functional source licen[cs]e|fsl 1 [01]"),
    "PolyForm-Noncommercial-1.0.0": ("polyform", r"polyform\b"),
    "LicenseRef-scancode-commons-clause": ("commons", r"commons clause"),
    "CC-BY-NC-4.0": ("nc commercial", r"by nc\b|attribution non ?commercial"),
    "CC-BY-SA-4.0": ("sa alike", r"cc by sa\b|licenses by sa\b|attribution share ?alike"),
    "CC-BY-ND-4.0": ("nd deriv", r"cc by nd\b|licenses by nd\b|attribution no ?deriv"),
    PROPRIETARY_ID: (
        "not only solely commercial confidential proprietary secret unauthori prohibited forbidden additional"
        " agreement sale restrict part limited eula exclusively reverse",
        _FORBIDDING,
    ),
}
PERMISSIVE = {
    "Apache-2.0": ("apache", r"apache (?:software )?licen[cs]e|apache v?2\b|apache org licenses"),
    "MIT": (
        "mit hereby",
        r"mit (?:style |x11 )?licen[cs]|(?:under|licen[cs]e|or|and) (?:the )?mit\b|mit (?:or|and)\b"
        r"|permission is hereby granted free of charge to any person obtaining a copy of this software",
    ),
    "BSD": ("bsd redistribution", r"bsd\d?\b|redistribution and use in source and binary forms"),
    "ISC": (
        "isc permission",
        r"isc licen[cs]e"
        r"|permission to use copy modify and (?:or )?distribute this software for any purpose with",
    ),
    "Zlib": (
        "zlib misrepresented",
        r"zlib (?:libpng )?licen[cs]e|origin of this software must not be misrep",
    ),
    "BSL-1.0": ("boost", r"boost software licen[cs]e"),
    "PSF-2.0": ("python psf", r"python software foundation licen[cs]e|psf licen[cs]e"),
    "Unicode-3.0": ("unicode", r"unicode licen[cs]e"),
    "OpenSSL": ("openssl", r"openssl licen[cs]e"),
    "CC0-1.0": ("cc0 zero", r"cc0\b|publicdomain zero"),
    "CC-BY-4.0": ("cc attribution", r"cc by \d|creative commons attribution \d"),
    "Unlicense": ("unlicense", r"the unlicense\b|unlicense org"),
    "LicenseRef-scancode-public-domain": (
        "domain",
        r"(?<!not )(?:in|into|to) the public domain|^public domain",
    ),
}
_VERSIONS = {
    "AGPL": {"": "AGPL-3.0-only"},
    "LGPL": {"": "LGPL-2.0-or-later", "2": "LGPL-2.0-only", "2 1": "LGPL-2.1-only", "3": "LGPL-3.0-only"},
    "GPL": {"": "GPL-1.0-or-later", "2": "GPL-2.0-only", "3": "GPL-3.0-only"},
    "MPL": {"": "MPL-2.0", "1 1": "MPL-1.1"},
    "EPL": {"": "EPL-1.0", "2": "EPL-2.0"},
}
_VERSION = re.compile(r"(?:version |v ?|pl |licen[cs]e )(\d(?: 1)?)\b")
_CHOICE = re.compile(
    r"\b(?:your choice|dual(?:ly)? licen|dual \w+ (?:and |or )?\w+ licen|under either|choose)"
)
_ALTERNATIVE = re.compile(
    r"\b(?:alternatively|your choice|dual(?:ly)? licen|under either|may (?:select|choose))"
)
_OR = re.compile(
    r"\b(?:mit|bsd|apache|gpl\w*)(?: v?\d)*(?: licen[cs]e)? or (?:the )?(?:gnu|l?gpl|mit|bsd|apache)"
)
_ABOUT_A_PART = re.compile(r"\b(?:portions (?!of the software)|parts of|originally|previously|formerly)")
_SOME_LICENSE = re.compile(
    r"(?:licen[cs]ed|distributed|released) under (?:the terms of )?(?:the "
    r"|an? )?(?!the |an? |same |terms|licen|one or)"
    r"(?:\w+ ){1,8}licen[cs]e"
)
_DENIAL = re.compile(
    r"\b(?:not|no longer|isn t) (?:be )?(?:an? |the )?(?:licen[cs]ed"
    r"|released|available|open source|covered|under|mit"
    r"|bsd|apache)|(?:modified|custom) version of (?:the )?(?:apache|mit|bsd)"
)


def plain(text: str) -> str:
    """Lower-case letters and digits, with one space between words."""
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def restricted_in(words: str) -> list[str]:
    found = _families(RESTRICTED, words)
    # Named licences forbid things too.
    return [name for name in found if name != PROPRIETARY_ID] or found


@lru_cache(8192)
def license_of_notice(notice: str) -> str | None:
    """The expression of one comment, or None if it speaks of no licence. SPDX tags decide."""
    tags = [normalized(tag.rstrip(" .-")) for tag in _TAG.findall(notice)]
    if tags and all(tags):
        return all_of(filter(None, tags))
    sentences = [plain(sentence) for sentence in _SENTENCE_END.split(notice)]
    words = " ".join(filter(None, sentences))
    # What is said of some portions grants nothing for the whole.
    granting = " ".join(s for s in sentences if s and not _ABOUT_A_PART.search(s) and not _DENIAL.search(s))
    restricted = restricted_in(words)
    if not (found := [*restricted, *_families(PERMISSIVE, granting)]):
        return UNKNOWN_ID if _SOME_LICENSE.search(words) else None
    if len(found) > 1 and PROPRIETARY_ID not in found and "LicenseRef-scancode-commons-clause" not in found:
        for sentence in filter(lambda s: _CHOICE.search(s) or _OR.search(s), sentences):
            named = {family(name) for name in (*restricted_in(sentence), *_families(PERMISSIVE, sentence))}
            if len(choices := [name for name in found if family(name) in named]) > 1:
                return all_of([" OR ".join(sorted(choices)), *(n for n in found if n not in choices)])
        if _ALTERNATIVE.search(words):
            return " OR ".join(sorted(found))
    return all_of(found)


def license_of_name(declared: str) -> str:
    """Of a field in a package's metadata: an expression, or a name such as `Apache Software License`."""
    if declared.strip().lower() in ("unlicensed", "proprietary", "commercial", "other/proprietary license"):
        return PROPRIETARY_ID
    return normalized(declared) or license_of_notice(f"{declared} license") or UNKNOWN_ID


def family(name: str) -> str:
    return "BSD" if name == SOME_BSD_ID else name if name.startswith("LicenseRef") else name.partition("-")[0]


def _families(families: dict[str, tuple[str, str]], words: str) -> list[str]:
    found = []
    for name, (cues, pattern) in families.items():
        if any(cue in words for cue in cues.split()) and (match := re.search(rf"\b(?:{pattern})", words)):
            found.append(_bsd(words) if name == "BSD" else _versioned(name, words[match.start() :][:240]))
    return found


def _versioned(name: str, words: str) -> str:
    if not (versions := _VERSIONS.get(name)):
        return name
    number = _VERSION.search(words)
    chosen = versions.get(number[1] if number else "", versions[""])
    return chosen.replace("-only", "-or-later") if re.search("(?:any|or) later", words) else chosen


def _bsd(words: str) -> str:
    if "all advertising materials" in words:
        return "BSD-4-Clause"
    if re.search(r"endorse or promote|(?:3|three) clause|bsd ?3|(?:new|modified|revised) bsd", words):
        return "BSD-3-Clause"
    if re.search(r"redistributions in binary form|(?:2|two) clause|bsd ?2|simplified bsd", words):
        return "BSD-2-Clause"
    return SOME_BSD_ID
