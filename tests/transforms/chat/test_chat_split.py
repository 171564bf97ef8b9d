import pytest

from dpk_assets import BuildFailed
from tests.pipeline_kit import dataset, ledger, rows
from tests.transforms.chat.chat_kit import Built, sums, verl_row
from transforms.chat import chat_split
from transforms.chat._splits import side_named

TRAIN, TEST = sums(range(80)), sums(range(100, 120))


def asked(records):
    return {record["question"] for record in records}


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("main/test-00000-of-00001.parquet", "test"),
        ("validation/0000.parquet", "test"),
        ("split=dev/part-0.parquet", "test"),
        ("MathTestSet.jsonl.gz", "test"),
        ("val2024.csv", "test"),
        ("test/train.jsonl", "train"),
        ("latest/contests_retrieval.jsonl", None),
    ],
)
def test_a_path_names_a_side(name, side):
    assert side_named(name) == side


def marked(records, side):
    return [verl_row(each["question"], "1", extra_info={"split": side}) for each in records]


@pytest.mark.parametrize(
    "files",
    [
        {"train.jsonl": TRAIN, "validation.jsonl": TEST},
        {
            "a.jsonl": [each | {"split": "train"} for each in TRAIN]
            + [each | {"split": "dev"} for each in TEST]
        },
        {"a.parquet": marked(TRAIN, "train") + marked(TEST, "test")},
        {"train.parquet": marked(TRAIN, "train"), "test.parquet": marked(TEST, "train")},
    ],
)
def test_the_inputs_own_split_stands(tmp_path, files):
    built = Built(tmp_path, files, test_fraction=0.3)
    assert (built.questions("train"), built.questions("test")) == (asked(TRAIN), asked(TEST))
    assert {row["extra_info"]["split"] for row in built.sides["train"]} == {"train"}


def test_a_test_question_is_not_trained_on_in_any_guise(tmp_path):
    question = "Où est 1?"
    guises = [
        {"question": question, "answer": 2},
        {"question": " OU\u0300  EST 1?\n", "answer": 3},
        {"question": question, "system": "Think.", "answer": 2},
        verl_row(f'{question} Let\'s think step by step and output the final answer after "####".', "2"),
    ]
    built = Built(tmp_path, {"a_train.jsonl": [*guises, *TRAIN], "test.jsonl": guises[:1]})
    assert (built.questions("train"), built.questions("test")) == (asked(TRAIN), {question})
    removed = ledger(built.output, "chat_split").select(["reason", "kept_source"]).to_pylist()
    assert removed == [{"reason": "in_test_split", "kept_source": "test.jsonl"}] * 4


def test_a_recipe_without_the_step_cannot_leak_either(tmp_path):
    steps = [{"documents": {"require_text": False}}, "chat_prompts", "verl"]
    with pytest.raises(BuildFailed, match="`chat_split`"):
        Built(tmp_path, {"train.jsonl": TRAIN, "test.jsonl": TRAIN}, recipe={"name": "mine", "steps": steps})


def test_a_training_file_alone_gives_a_test_file_and_keeps_its_values(tmp_path):
    built = Built(tmp_path, {"train.parquet": marked(TRAIN, "train")}, test_fraction=0.2)
    assert 5 < len(built.sides["test"]) < 30
    assert [row["extra_info"] for row in built.rows] == [{"split": "train"}] * 80


@pytest.mark.parametrize(("fraction", "sizes"), [(1e-9, (9, 1)), (1 - 1e-9, (1, 9))])
def test_chance_leaves_no_side_empty(tmp_path, fraction, sizes):
    built = Built(tmp_path, {"a.jsonl": TRAIN[:10]}, test_fraction=fraction)
    assert (len(built.sides["train"]), len(built.sides["test"])) == sizes
    assert all(row["extra_info"]["split"] == side for side in built.sides for row in built.sides[side])
    assert rows(built.output, "ededup")["prompt_split"].to_pylist().count("test") == sizes[1]


@pytest.mark.parametrize(
    ("files", "options", "side", "note"),
    [
        ({"a.jsonl": TRAIN[:1]}, {"test_fraction": 0.999}, "train", "no test.parquet"),
        ({"a.jsonl": TRAIN}, {"test_fraction": 0}, "train", "no test.parquet"),
        ({"test.jsonl": TEST}, {}, "test", "no train.parquet"),
        ({"test.jsonl": TEST}, {"own_splits": False, "test_fraction": 0}, "train", "no test.parquet"),
    ],
)
def test_a_side_with_no_rows_gets_no_file(tmp_path, files, options, side, note):
    built = Built(tmp_path, files, **options)
    assert list(built.files) == [side]
    assert note in built.notes


def test_many_prompts_are_decided_in_buckets_with_the_same_result(tmp_path, monkeypatch):
    files = {"train.jsonl": sums(range(2000)), "more.jsonl": sums(range(1900, 2300)), "test.jsonl": TEST}
    together = Built(tmp_path / "together", files)
    monkeypatch.setattr(chat_split, "FEW_PROMPTS", 0)
    apart = Built(tmp_path / "apart", files, shard_size=40_000)
    assert dataset(apart.output) == dataset(together.output)
    assert len(ledger(apart.output, "chat_split")) > len(TEST)
