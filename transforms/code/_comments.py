"""How languages write comments, and the words by which a comment is known to be legal."""

import re
from dataclasses import dataclass
from functools import cache

PROSE = frozenset(
    {"AsciiDoc", "Markdown", "MDX", "Org", "Pod", "RDoc", "reStructuredText", "Text", "Textile"}
)

LEGAL_WORDS = (
    r"copyright|©|\(c\) *\w|licen[cs]|rights reserved"
    r"|redistribut|permission|warrant|public domain|proprietary"
    r"|confidential|free software|gpl|commercial|unauthori[sz]ed"
    r"|prohibited|endorse or promote|advertising mat"
    r"|(?:released|distributed) under|use only|trade secret"
    r"|same terms|may not be|forbidden|creative commons|cc[- ]by|misrepresented"
    r"|(?:research|academic|evaluation) purposes? only"
)
"""In lower case. Every paragraph that tells which licence applies has one."""
LEGAL = re.compile(LEGAL_WORDS)
END = r"(?:\r\n?|\n|\Z)"


@dataclass(frozen=True)
class Syntax:
    line: str | None
    """A pattern for what opens a comment that ends with its line."""
    blocks: tuple[tuple[str, str], ...] = ()
    nests: bool = False


_C, _XML, _ML = ("/*", "*/"), ("<!--", "-->"), ("(*", "*)")
# A line that opens a block, an attribute or a pragma is no comment by itself.
_HASH = r"#(?![!\[=|>])|#(?====)"
_FAMILIES = {
    Syntax("//", (_C,)): "C, C#, C++, Cuda, D, GLSL, Go, Go Module, Gradle, Groovy, HIP,"
    " HLSL, Java, JavaScript, JSON with Comments, JSON5, Less, Metal, Objective-C, Objective-C++, OpenCL,"
    " Protocol Buffer, QML, SCSS, Solidity, SWIG, SystemVerilog, TSX, TypeScript, Verilog,"
    " Zig, ANTLR, Yacc, FlatBuffers",
    Syntax("//", (_C,), nests=True): "Dart, Gradle Kotlin DSL, Kotlin, Rust, Scala, Swift, WGSL",
    Syntax(f"//|{_HASH}", (_C,)): "HCL, PHP, Thrift",
    Syntax(None, (_C,)): "CSS, Lex",
    Syntax(
        _HASH
    ): "Awk, CMake, Crystal, Cython, Dockerfile, Elixir, fish, Gherkin, GraphQL, Java Properties, Julia,"
    " Just, Makefile, Meson, Nim, Perl, Pip Requirements, Python, R, Ruby, Shell, Starlark, Tcl, TOML, YAML",
    Syntax("#(?!##|!)"): "CoffeeScript",
    Syntax(_HASH, (_C,)): "Nix",
    Syntax(_HASH, (("<#", "#>"),)): "PowerShell",
    Syntax(f";|{_HASH}"): "INI",
    Syntax(rf"dnl\b|{_HASH}"): "M4, M4Sugar",
    Syntax(r";|//|#(?=\s)", (_C,)): "Assembly",
    Syntax(";"): "Clojure, Common Lisp, Emacs Lisp, Racket, Scheme",
    Syntax("--", (_C,), nests=True): "PLpgSQL, PLSQL, SQL, VHDL",
    Syntax("--"): "Ada",
    Syntax(r"--(?!\[=*\[)", (("--[[", "]]"),)): "Lua",
    Syntax("--", (("{-", "-}"),), nests=True): "Elm, Haskell",
    Syntax("--", (("/-", "-/"),), nests=True): "Lean",
    Syntax("%(?![{}])"): "Erlang, MATLAB, Prolog, TeX",
    Syntax(None, (_ML,), nests=True): "OCaml",
    Syntax("//", (_ML,), nests=True): "F#, Pascal",
    Syntax(r"!(?!\$)"): "Fortran, Fortran Free Form",
    Syntax("'"): "Visual Basic .NET",
    Syntax('"'): "Vim script",
    Syntax(r"@?(?i:rem)\b|::"): "Batchfile",
    Syntax(None, (_XML,)): "Ant Build System, HTML, Maven POM, Svelte, Vue, XML, XSLT",
}
SYNTAX = {language: syntax for syntax, names in _FAMILIES.items() for language in names.split(", ")}

# To read a notice, unlike to cut one, a guess at the syntax will do. Docstrings hold notices too.
_ANY = Syntax(
    r"//|#(?!include|define|if|error|pragma)|--|;|%|!|dnl\b|@?(?i:rem)\b|::|' |\" |\.\\\"|[Cc*] ",
    (
        *(
            _C,
            _XML,
            _ML,
            ("{-", "-}"),
            ("/-", "-/"),
            ("/+", "+/"),
            ("--[[", "]]"),
            ("#[[", "]]"),
            ("#=\n", "=#"),
        ),
        *(("<#", "#>"), ("#|", "|#"), ("{#", "#}"), ("<%", "%>"), ("{{/*", "*/"), ("=begin", "=end")),
        *(('"""', '"""'), ("'''", "'''"), ("###\n", "###")),
    ),
)
_IN_PROSE = Syntax(r"\.\. (?=SPDX|Copyright|Licensed)|// ", (_XML,))


def comments_in(head: str, language: str | None) -> list[str]:
    """Each comment that starts a line. The last may be cut short."""
    if language in PROSE:
        # Further down, a comment belongs to an example.
        match = _any_comment(_IN_PROSE).match(head.lstrip("\ufeff\r\n"))
        return [match[1]] if match else []
    return _any_comment(_ANY).findall(head.removeprefix("\ufeff"))


def paragraphs(comment: str) -> list[str]:
    return re.split(r"\n(?:[^\w\n]*+\n)+", comment)


@cache
def _any_comment(syntax: Syntax) -> re.Pattern[str]:
    blocks = (rf"{re.escape(start)}(?s:.*?)(?:{re.escape(end)}|\Z)" for start, end in syntax.blocks)
    lines = rf"(?:[ \t]*+(?:{syntax.line})[^\r\n]*+{END})+"
    return re.compile(rf"^(?:<\?php)?[ \t]*+({'|'.join(blocks)}|{lines})", re.MULTILINE)
