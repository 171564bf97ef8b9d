"""How a line is made a comment in each language."""

_BY_LANGUAGES = {
    "// {}": (
        "C|C#|C++|Cuda|D|Dart|F#|GLSL|Go|Gradle|Gradle Kotlin DSL|Groovy|Java|JavaScript|JSON with Comments|"
        "JSX|Kotlin|Less|Objective-C|Objective-C++|Pascal|PHP|Protocol Buffer|Rust|Scala|SCSS|Solidity|Stata|"
        "Swift|SystemVerilog|Thrift|TSX|TypeScript|Verilog|Zig"
    ),
    "-- {}": "Ada|Elm|Haskell|Lean|Lua|SQL|VHDL",
    "; {}": "Assembly|Clojure|Common Lisp|Emacs Lisp|INI|Racket|Scheme",
    "% {}": "Erlang|MATLAB|Prolog|TeX",
    "! {}": "Fortran|Fortran Free Form",
    "' {}": "Visual Basic .NET",
    "REM {}": "Batchfile",
    ".. {}": "reStructuredText",
    "/* {} */": "CSS",
    "(* {} *)": "OCaml",
    "<!-- {} -->": "HTML|Markdown|Maven POM|Svelte|Vue|XML",
}
_FORMS = {language: form for form, languages in _BY_LANGUAGES.items() for language in languages.split("|")}


def as_comment(line: str, language: str | None) -> str:
    return _FORMS.get(language or "", "# {}").format(line).rstrip()
