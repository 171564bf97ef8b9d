name: code
description: Repositories to source code that can be trained on and published, and its tokens.
steps:
  - code2parquet
  - pii_redactor
  # Files are selected before dedup, so that a copy that goes displaces no other.
  - license_select
  - file_select
  - proglang_select:
      allowed_languages: [
        # Programming languages
        Ada, Assembly, Awk, Batchfile, C, "C#", C++, Clojure, COBOL, CoffeeScript, Common Lisp, Crystal, Cuda,
        Cython, D, Dart, Elixir, Elm, Emacs Lisp, Erlang, "F#", fish, Fortran, Fortran Free Form, GDScript,
        GLSL, Go, Groovy, Haskell, HIP, HLSL, Java, JavaScript, Julia, Kotlin, Lean, Lua, MATLAB, Metal, Nim,
        Objective-C, Objective-C++, OCaml, OpenCL, Pascal, Perl, PHP, PLpgSQL, PowerShell, Prolog, Python, QML,
        R, Racket, Ruby, Rust, Scala, Scheme, Shell, Solidity, SQL, Standard ML, Swift, SystemVerilog, Tcl,
        TSX, TypeScript, Verilog, VHDL, Vim script, Visual Basic .NET, WGSL, Zig,
        # Grammars and templates
        ANTLR, Gherkin, HTML+ERB, HTML+Razor, Jinja, Lex, XSLT, Yacc,
        # The web
        Astro, CSS, HTML, Less, Sass, SCSS, Svelte, Vue,
        # Documentation
        AsciiDoc, Markdown, MDX, Org, Pod, RDoc, reStructuredText, RMarkdown, TeX, Text,
        # Builds, interfaces and configuration
        Ant Build System, Cabal Config, CMake, Dockerfile, Go Module, Gradle, Gradle Kotlin DSL, GraphQL, HCL,
        INI, JSON, JSON with Comments, Just, M4, M4Sugar, Makefile, Maven POM, Meson, Nix, Pip Requirements,
        Protocol Buffer, Starlark, Thrift, TOML, XML, YAML,
      ]
  - code_quality
  - code_rules: {as: rules}
  - header_cleanser
  - ededup: {prefer: [license_class = permissive]}
  - fdedup: {jaccard_similarity_threshold: 0.7, shingle_option: code, prefer: [license_class = permissive]}
  - decontaminate
  - filter: {criteria_list: []}  # For criteria of your own.
  - split: {when: split, by: repo_name}
  - tokenization
  - publish: {after: split, when: publish}
  - profiler: {after: filter}
  - attribution: {after: filter}
  - megatron: {after: tokenization, unless: split}
  - shuffle: {after: tokenization, when: [split, shuffle]}
