"""Cuts the legal paragraphs out of the comments that open a source file."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from transforms.code._comments import END, LEGAL, Syntax

_LINE = rf"[^\r\n]*+{END}"
# What may stand above a header. Go's `package` has no semicolon, and the comment below it may be C code.
_PREAMBLE = (
    rf"\#!(?!\[){_LINE}|<\?php\b|<\?xml[^>]*+>|<!(?i:doctype)[^>\[]*+>|\{{-\#(?s:.*?)\#-\}}|@(?i:echo off)"
    r"""|package[ ][\w.]++;|declare\(strict_types[ =]++1\);|["']use[ ]\w++["'];?|---(?=[\r\n])"""
    r"""|\#(?:include[ ]*+(?:<[^>\r\n]*+>|"[^"\r\n]*+")"""
    r"""|(?:pragma|ifn?def|if|else|endif|define)\b[^\r\n/\\"']*+)"""
    r"(?=[\r\n])"
)
# The patterns below are for lines in lower case.
_DIRECTIVE = re.compile(
    r"-\*-|coding[:=]|\bvim?:|go:\w|\+build|eslint|jshint"
    r"|prettier-|@(?:no)?flow|@ts-|@jsx|@jest-|@vitest-|<reference"
    r"|frozen_string_literal|\btyped?:|noqa|pylint:|mypy:"
    r"|ruff:|flake8:|cython:|distutils:|# ?(?:syntax|escape)="
    r"|shellcheck|clang-format|nolint|# ///|#requires|#compdef|#sbatch|swift-tools-version|\?>"
)
_COPYRIGHT = (
    r"copyright\W{0,4}(?:c\)|©|\d{4})|(?:©|\(c\))\W{0,2}(?:\d{4}"
    r"|copyright)|all rights reserved|spdx-filecopyright"
    r"|^\W*(?:dnl |rem |portions )?(?:copyright\b(?! (?:notice|holder|and|law|owner|is)\b|s)|\(c\) \w.*<)"
)
_IS_COPYRIGHT = re.compile(_COPYRIGHT)
_IS_ONE_LINE = re.compile(rf"{_COPYRIGHT}|spdx-license-identifier|@licen[cs]e|^\W*licen[cs]e *(?::|\W*$)")
# These are for a paragraph's words. The first make it legal, the others only after such a paragraph.
_GRANT = re.compile(
    r"licen[cs]ed (?:to|under)|(?:released|distributed|available"
    r"|published|provided|covered|governed) (?:under|by)"
    r" (?:\w+ ){0,7}(?:licen[cs]e|terms|mit|bsd|l?gpl|apache)"
    r"|(?:is|are) free software|use of this source code"
    r"|redistribution and use|permission (?:is hereby|to use"
    r"|is granted)|subject to the terms|(?:in|to|into) the public"
    r" domain|licen[cs]e information|see (?:\w+ ){0,4}(?:licen[cs]e|copying)\b|proprietary and confidential"
    r"|unauthori[sz]ed copying|software is provided as is"
    r"|^(?:\w+ ){1,5}licen[cs]e(?: \w+){0,8}$|licenses this file"
    r"|(?:dual|mit|bsd) licen[cs]ed|under the terms of"
)
_TERMS = re.compile(
    r"licen[cs]e|copyright|redistribut|warrant|liab(?:le"
    r"|ility)|permission|endorse|advertising materials|hereby"
    r"|misrepresented|plainly marked|this notice"
    r"|free software foundation|following conditions|following disclaimer"
)
_BELONGS = re.compile(r"\W*this file is part of [\w .'-]{1,50}\.")
_MORE_HOLDERS = re.compile(r"\W*(?:(?:19|20)\d\d\b|[^<>]*<+[^<>]*>\W*$|(?:and |the )?(?:its )?contributors)")
_BLANK_LINES = re.compile(r"(?:[ \t]*+(?:\r\n?|\n))+")
_EACH_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


@cache
def _part(syntax: Syntax) -> re.Pattern[str]:
    blocks = [rf"{re.escape(start)}(?s:.*?){re.escape(end)}" for start, end in syntax.blocks] or ["(?!)"]
    # A run of lines starts at its indentation, so that whole lines are cut.
    lines = rf"(?:[ \t]*+(?:{syntax.line or '(?!)'}){_LINE})+"
    return re.compile(
        rf"\ufeff?(?:[ \t]*+(?:\r\n?|\n))*(?:[ \t]*+(?:{_PREAMBLE})|[ \t]*+(?P<block>{'|'.join(blocks)})"
        rf"|(?P<lines>{lines}))"
    )


def cut_header(text: str, syntax: Syntax, license: bool, copyright: bool) -> tuple[str, str | None]:
    """The text without its header, and the header's lines."""
    notices: list[str] = []
    kept, copied, at, next_part = "", 0, 0, _part(syntax).match
    while part := next_part(text, at):
        at = part.end()
        if not (group := part.lastgroup):
            continue
        comment, ends = part[group], ("", "")
        if group == "block":
            ends = next(pair for pair in syntax.blocks if comment.startswith(pair[0]))
            # Where comments nest, this one goes on.
            if ends[0] in comment[len(ends[0]) : -len(ends[1])] and syntax.nests:
                break
        # A backslash may draw the next line into the comment.
        elif re.search(r"\\[\r\n]", comment):
            break
        if not LEGAL.search(comment.lower()):
            continue
        rest, notice = _cut_comment(comment, ends, license, copyright, bool(notices))
        if not notice:
            continue
        notices.append(notice)
        kept += text[copied : part.start(group)]
        starts_line = kept.rstrip(" \t")[-1:] in ("", "\ufeff", "\r", "\n")
        blank_lines = _BLANK_LINES.match(text, at)
        if rest:
            kept += rest
        elif starts_line and blank_lines:
            kept, at = kept.rstrip(" \t"), blank_lines.end()
        elif not starts_line and group == "lines":
            kept += comment[len(comment.rstrip("\r\n")) :]
        copied = at
    return (kept + text[copied:], "\n".join(notices)) if notices else (text, None)


@lru_cache(1024)
def _cut_comment(
    comment: str, ends: tuple[str, str], license: bool, copyright: bool, follows_notice: bool
) -> tuple[str, str]:
    start, end = ends
    lines = _EACH_LINE.findall(comment[len(start) : len(comment) - len(end)])
    lowered = [line.lower().rstrip() for line in lines]
    cut = {
        index
        for index in _legal_lines(lowered, follows_notice)
        if _is_wanted(lowered[index], license, copyright)
    }
    if not cut:
        return comment, ""
    cut |= {index for index, line in enumerate(lowered) if license and _BELONGS.fullmatch(line)}
    has_words = [_has_words(line) for line in lowered]
    span = range(min(cut), max(cut) + 1)
    notice = "".join(lines[index] for index in span if index in cut or not has_words[index]).strip()
    if not (staying := [index for index, has in enumerate(has_words) if has and index not in cut]):
        return "", notice

    # The empty lines below a cut one go with it, or those above it where nothing follows.
    for index in range(1, staying[-1]):
        if (
            not has_words[index]
            and index - 1 in cut
            and (index < staying[0] or not _joins(index, cut, has_words))
        ):
            cut.add(index)
    cut.update(range(staying[-1] + 1, span.stop))
    rest = [line for index, line in enumerate(lines) if index not in cut]
    if start and 0 in cut:
        rest.insert(0, lines[0][len(lines[0].rstrip("\r\n")) :])
    return start + "".join(rest) + end, notice


def _joins(blank: int, cut: set[int], has_words: list[bool]) -> bool:
    """Whether two paragraphs that stay would become one without this empty line."""
    return has_words[next(index for index in range(blank - 1, -1, -1) if index not in cut)]


@lru_cache(4096)
def _is_wanted(line: str, license: bool, copyright: bool) -> bool:
    return (copyright if _IS_COPYRIGHT.search(line) else license) and not _DIRECTIVE.search(line)


@lru_cache(4096)
def _has_words(line: str) -> bool:
    return re.search(r"[^\W_]", line) is not None and not re.fullmatch(r"\W*(?:dnl|rem)\W*", line)


def _legal_lines(lines: list[str], follows_notice: bool) -> Iterator[int]:
    first = 0
    for last in range(len(lines) + 1):
        if last == len(lines) or not _has_words(lines[last]):
            legal = _legal_in_paragraph(tuple(lines[first:last]), follows_notice) if first < last else []
            follows_notice = follows_notice or bool(legal)
            yield from (first + index for index in legal)
            first = last + 1


@lru_cache(4096)
def _legal_in_paragraph(lines: tuple[str, ...], follows_notice: bool) -> list[int]:
    """A description may share a paragraph with a notice, above its terms or around a copyright line."""
    if not follows_notice and not LEGAL.search(" ".join(lines)):
        return []
    single: list[int] = []
    for index, line in enumerate(lines):
        if _IS_ONE_LINE.search(line) or (index - 1 in single and _MORE_HOLDERS.match(line)):
            single.append(index)
    words = [
        " ".join(re.findall(r"[^\W_]+", line)).removeprefix("dnl ").removeprefix("rem ") for line in lines
    ]
    others = [index for index in range(len(lines)) if index not in single]
    joined = " ".join(words[index] for index in others)
    found = [match for match in (_GRANT.search(joined), _TERMS.search(joined)) if match]
    if not (_GRANT.search(joined) or (found and (follows_notice or single))):
        return single
    # The terms begin with the sentence in which the first legal word lies.
    offset, opening = min(match.start() for match in found), others[0]
    for index in others:
        if index - 1 in single or lines[index - 1].endswith("."):
            opening = index
        if (offset := offset - len(words[index]) - 1) < 0:
            break
    return sorted({*single, *range(opening, len(lines))})
