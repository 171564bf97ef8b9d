import ast
import json

import pytest

from tests.transforms.ingest.archives_kit import fates, read, zipped


def archive(*cells, **metadata):
    outputs = [{"output_type": "stream", "text": ["printed"]}]
    listed = [{"cell_type": k, "source": s.splitlines(keepends=True), "outputs": outputs} for k, s in cells]
    return zipped([("r/a.ipynb", json.dumps({"cells": listed, "metadata": metadata}).encode())])


def test_a_notebook_becomes_a_script_that_parses():
    data = archive(
        ("markdown", "# Title\n\n![plot](data:image/png;base64,AAAA)"),
        ("code", "%matplotlib inline\n!pip install \\\n  numpy\nimport os\n"),
        ("code", ""),
        ("code", "if os:\n    !ls\nrest = (7\n    % 2\n    != 0)"),
        ("code", "%%bash\necho hi"),
    )
    (row,), _ = read(data)
    assert (row["title"], row["ext"], row["programming_language"]) == ("r/a.ipynb", ".ipynb", "Python")
    assert row["contents"] == (
        "# # Title\n#\n# ![plot]()\n\n# %matplotlib inline\n# !pip install \\\n#   numpy\nimport os\n\n"
        "if os:\n    pass  # !ls\nrest = (7\n    % 2\n    != 0)\n\n# %%bash\n# echo hi\n"
    )
    ast.parse(row["contents"])
    assert "printed" in fates(data, notebooks_as_scripts=False)[0]


@pytest.mark.parametrize(
    ("metadata", "language", "comment"),
    [
        ({"kernelspec": {"language": "R"}}, "R", "#"),
        ({"language_info": {"name": "C++17"}}, "C++", "//"),
        ({"language_info": {"name": "haskell", "file_extension": ".hs"}}, "Haskell", "--"),
    ],
)
def test_the_kernel_gives_the_language(metadata, language, comment):
    (row,), _ = read(archive(("markdown", "Note"), ("code", "!x"), **metadata))
    assert (row["programming_language"], row["contents"]) == (language, f"{comment} Note\n\n!x\n")


def test_old_empty_and_broken_notebooks():
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": ["x = 1"]}]}]}
    contents = [json.dumps(old), '{"cells": []}', '{"cells": [', "[]", '{"cells": [1]}']
    data = zipped([(f"{number}.ipynb", text.encode()) for number, text in enumerate(contents)])
    assert fates(data) == ["x = 1\n", "empty", "corrupt", "corrupt", "corrupt"]


def test_a_long_paragraph_is_wrapped():
    (text,) = fates(archive(("markdown", "word " * 300)))
    assert max(map(len, text.splitlines())) < 100
    assert text.count("word") == 300
