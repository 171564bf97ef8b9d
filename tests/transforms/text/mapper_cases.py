"""Cases for the mappers that cut: (mapper, options, text, result)."""

HEADER, COMMENTS, BIBLIOGRAPHY = (
    "remove_header_mapper",
    "remove_comments_mapper",
    "remove_bibliography_mapper",
)
MACROS, HTML, IP = "expand_macro_mapper", "clean_html_mapper", "clean_ip_mapper"
LONG, SUBSTRINGS = "remove_long_words_mapper", "remove_words_with_incorrect_substrings_mapper"
REPEATS, TABLES = "remove_repeat_sentences_mapper", "remove_table_text_mapper"
CHINESE = "remove_non_chinese_character_mapper"
SAME = None
"""For a result that is the text."""

AGREED = [
    (HEADER, {}, "\\title{T}\nAbstract\n\\section*{One}\nA\n\\section{Two}",
        "\\section*{One}\nA\n\\section{Two}"),
    (HEADER, {}, "Front \\chapter[s]{Long} A", "\\chapter[s]{Long} A"),
    (HEADER, {"drop_no_head": False}, "\\sectionmark{x} No heading", SAME),
    (COMMENTS, {}, "% top\nA 5\\% rise % why\n% note\nB%\nC", "A 5\\% rise\nB%\nC"),
    (COMMENTS, {"inline": False}, "% top\nA % why\n", "A % why\n"),
    (BIBLIOGRAPHY, {}, "A\n\\bibliography{refs}\n\\end{document}", "A\n"),
    (BIBLIOGRAPHY, {}, "A\n\\appendix B\\begin{thebibliography}{9}", "A\n"),
    (BIBLIOGRAPHY, {}, "A \\bibliographystyle{plain} B", SAME),
    (MACROS, {}, "\\newcommand{\\f}[1]{f(#1)}\n\\f{x}.", SAME),
    (HTML, {}, "<p>A <b>bold</b>er &amp; <a href='x>y'>link</a></p>\n<p>B</p>", "A bolder & link\nB"),
    (HTML, {}, "Steps:<ul><li>one</li><li>two</li></ul>", "Steps:\n*one\n*two"),
    (HTML, {}, "<pre><code>if a &lt; b:\n    go()\n</code></pre>", "if a < b:\n    go()\n"),
    (IP, {}, "From 203.0.113.7:80 and 10.0.0.1.", "From :80 and ."),
    (IP, {"repl": "<IP>"}, "DNS 8.8.8.8, 2001:db8:0:0:1:0:0:1", "DNS <IP>, <IP>"),
    (IP, {}, "At 12:30:45, cafe::add(x[2000::10])", SAME),
    (LONG, {"max_len": 5}, 'toolong a ("short") lengthy b\nc overlong', 'a ("short") b\nc'),
    (LONG, {"min_len": 3}, "a bcd é ééé\nxy\nlast", "bcd ééé\nlast"),
    (SUBSTRINGS, {}, "See https://a.org/x, or (www.b.org) // now", "See or // now"),
    (SUBSTRINGS, {"substrings": ["ab"]}, "cab AB a b", "AB a b"),
    (REPEATS, {}, "Buy now! It is cheap. Buy, now. Done.", "Buy now! It is cheap. Done."),
    (REPEATS, {"lowercase": True}, "Go on. GO ON. End.", "Go on. End."),
    (REPEATS, {"ignore_special_character": False}, "Go on. Go on! Go on.", "Go on. Go on!"),
    (REPEATS, {"min_repeat_sentence_length": 4}, "Yes! Yes! Never! Never!", "Yes! Yes! Never!"),
    (REPEATS, {}, "今天下雨。我在家。今天下雨。好的", "今天下雨。我在家。好的"),
    (TABLES, {}, "The sales:\ntown 2020 2021\nUlm 1,200 1,350\nGraz 80 95\nThey rose a lot.",
        "The sales:\nThey rose a lot."),
    (TABLES, {}, "Parts\nname\tuse\nbolt\tholds\nEnd", "Parts\nEnd"),
    (TABLES, {"min_col": 3}, "Parts\nname\tuse\nbolt\tholds\nEnd", SAME),
    ("remove_specific_chars_mapper", {}, "◆ a ► b", " a  b"),
    ("remove_specific_chars_mapper", {"chars_to_remove": ["^", "]", "-"]}, "a^b]c-d", "abcd"),
    ("replace_content_mapper", {"pattern": ["r'(a).b'", "c"], "repl": ["\\1c", "d"]}, "a\nb c", "ad d"),
    (CHINESE, {}, "你好，world 42 é😊", "你好，world 42 "),
    (CHINESE, dict.fromkeys(["keep_alphabet", "keep_number", "keep_punc"], False), "你好，a 1", "你好"),
    ("chinese_convert_mapper", {}, "头发和发展", "頭髮和發展"),
    ("chinese_convert_mapper", {"mode": "t2s"}, "頭髮 hair", "头发 hair"),
]  # fmt: skip
"""Data-Juicer 1.6.1 gave these results."""

DEFINE = "\\newcommand{\\R}{\\mathbb{R}}\n"
MENDED = [
    (HEADER, {}, "% \\section{Old} secret\n\\section {New} A", "\\section {New} A"),
    (HEADER, {}, "\\def\\s{\\section{x}}\\begin{document}\\section{A}", "\\section{A}"),
    (COMMENTS, {}, "\\emph{a}% why\nb\\\\% why\n  % note\nc", "\\emph{a}\nb\\\\\nc"),
    (COMMENTS, {}, "\\url{a.org/x%20y} \\verb|5 % 2| \\begin{verbatim}\n% a\n\\end{verbatim}", SAME),
    (COMMENTS, {}, "\ufeff% top\r\nA % why\r\nB", "A\r\nB"),
    (COMMENTS, {"multiline": False}, "A % why\n% note\nB", "A\n% note\nB"),
    (BIBLIOGRAPHY, {}, "\\bibliography{a}\\begin{document}\n%\\appendix\n\\appendixname B", SAME),
    (MACROS, {}, DEFINE + "$\\R\\R^2 \\Re \\R2$ \\R",
        DEFINE + "$\\mathbb{R}\\mathbb{R}^2 \\Re \\mathbb{R}2$ \\mathbb{R}"),
    (MACROS, {}, "\\def\\a{\\b!}\\def\\b{é} % c\n\\a \\\\a", "\\def\\a{\\b!}\\def\\b{é} % c\né! \\\\a"),
    (MACROS, {}, "\\def\\x{a}\n\\x.\\renewcommand\\x{b}\\x.", "\\def\\x{a}\na.\\renewcommand\\x{b}b."),
    (MACROS, {}, "\\def\\x{b}\n\\alpha\\x.", "\\def\\x{b}\n\\alpha b."),
    (MACROS, {}, "%\\def\\x{old}\n\\def\\y{a\\y}\n\\x \\y .", SAME),
    (HTML, {}, "<h1>A</h1><p>b<br>c</p><script>x()</script><style>p{}</style>", "A\nb\nc"),
    (HTML, {}, "<table><tr><td>1</td><td>2</td></tr><tr><td>3</td></tr></table>", "1\t2\n3"),
    (HTML, {}, "<ol>\n<li class=a>one<li><p>two</p></ol>", "\n*one\n*two"),
    (IP, {}, "3.2.1.4. Scope of version 20.1.0.300 and OID 1.3.6.1.4.1", SAME),
    (IP, {}, "At 2001:db8::1, fe80::1 and ::ffff:192.0.2.1 or abc:192.0.2.9", "At ,  and ::ffff: or abc:"),
    (LONG, {"max_len": 5}, "if a:\n\n    toolong go  on\r\n    lengthy\r\nend", "if a:\n\n    go  on\r\nend"),
    (LONG, {"max_len": 5}, "这是一个没有空格的很长的句子。", SAME),
    (SUBSTRINGS, {}, "请访问http://a.org了解 更多", "请访问了解 更多"),
    (SUBSTRINGS, {"substrings": ["广告"]}, "这是广告吗", "这是吗"),
    (REPEATS, {}, "Мы идём домой. Он пьёт чай. Мы идём домой.", "Мы идём домой. Он пьёт чай."),
    (REPEATS, {}, "Ask Dr. Li at a.example.org. Ask Dr. Wu at b.example.org.", SAME),
    (REPEATS, {}, "It is 3.14. It is 31.4.\n12. One\n12. Two", SAME),
    (TABLES, {}, "Verse\nthe rain fell down\nand soaked the town\n1. Eat 2\n2. Nap 3\n", SAME),
    (TABLES, {}, "| a | b |\n|---|---|\n| 1 | 2 |\nText\nx\ty\nz\tw", "Text"),
    (CHINESE, {}, "二〇二四；\n𠮷", SAME),
]  # fmt: skip
"""Data-Juicer 1.6.1 gave other results, which lose or damage text."""
