from tests.pipeline_kit import build, rows, write_texts
from tests.transforms.code.repository_kit import tokenizer
from transforms.text.extreme_tokenized import COLUMNS


def test_it_counts_with_the_tokenizer_of_the_step_below(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["abéé", "", None])
    steps = [
        "documents",
        "extreme_tokenized",
        {"tokenization": {"tokenizer": tokenizer(tmp_path / "model", [])}},
    ]
    build({"steps": steps}, tmp_path / "in", tmp_path / "out")
    found = rows(tmp_path / "out", "extreme_tokenized").select(list(COLUMNS)).to_pylist()
    assert [list(row.values()) for row in found] == [[4, 6 / 1024, 4, 4 / 6, 1], [0] * 5, [0] * 5]
    assert rows(tmp_path / "out", "tokenization")["token_count"].to_pylist() == [4]
