import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpk_assets import BuildFailed
from tests.pipeline_kit import build, ledger, rows
from tests.transforms.chat.chat_kit import BRIEF, Built, picture, sums, verl_row, write_jsonl
from transforms.errors import UsageError


def splits(output):
    return {split: pq.read_table(output / f"export/verl/{split}.parquet") for split in ("train", "test")}


def reasons(output, step):
    return [
        (row["dpk_source"], row["dpk_position"], row["reason"]) for row in ledger(output, step).to_pylist()
    ]


def test_mixed_inputs_become_verls_files(tmp_path):
    inputs, output = tmp_path / "in", tmp_path / "out"
    write_jsonl(inputs / "a.jsonl", [*sums(range(60)), {"question": "Why? " * 2000, "answer": 1}])
    same = [{"role": "user", "content": "What is 1 plus 1?"}]
    write_jsonl(
        inputs / "b.jsonl",
        [{"messages": BRIEF, "answer": "four"}, {"messages": same, "answer": 2}, {"messages": BRIEF}],
    )
    table = pa.table({"problem": ["Half of 5?"], "answer": [2.5]})
    pq.write_table(table.replace_schema_metadata({"huggingface": "{}", "pandas": "{}"}), inputs / "c.parquet")
    build("rl", inputs, output)

    assert reasons(output, "chat_prompts") == [("a.jsonl", 60, "too_long"), ("b.jsonl", 2, "no_answer")]
    (duplicate,) = ledger(output, "ededup").to_pylist()
    assert (duplicate["dpk_source"], duplicate["dpk_position"], duplicate["kept_position"]) == (
        "b.jsonl",
        1,
        1,
    )
    kept = rows(output, "ededup")
    answers = [reward["ground_truth"] for reward in kept["reward_model"].to_pylist()]
    assert answers == [*(str(2 * number) for number in range(60)), "four", "2.5"]
    columns = ["data_source", "prompt", "ability", "reward_model", "extra_info", "dpk_source", "dpk_position"]
    for split, table in splits(output).items():
        expected = [row for row in kept.select(columns).to_pylist() if row["extra_info"]["split"] == split]
        assert table.to_pylist() == expected != []
        assert not pq.read_metadata(output / f"export/verl/{split}.parquet").metadata


def test_no_prompt_changes_sides_as_inputs_come_and_go(tmp_path):
    inputs, output = tmp_path / "in", tmp_path / "out"
    write_jsonl(inputs / "b.jsonl", sums(range(100)))
    build("rl", inputs, output)
    before = splits(output)
    write_jsonl(inputs / "a.jsonl", sums(range(200, 50, -1)))
    build("rl", inputs, output)
    for split, table in splits(output).items():
        assert {str(prompt) for prompt in table["prompt"]} > {
            str(prompt) for prompt in before[split]["prompt"]
        }
    build("rl", inputs, tmp_path / "fresh", shard_size=2000)
    assert splits(tmp_path / "fresh") == splits(output)
    (inputs / "a.jsonl").unlink()
    build("rl", inputs, output)
    assert splits(output) == before


def test_its_own_files_can_be_read_again(tmp_path):
    write_jsonl(tmp_path / "in/a.jsonl", [record | {"agent_name": "tool"} for record in sums(range(40))])
    options = {"verl": {"keep_columns": ["agent_name"]}}
    build("rl", tmp_path / "in", tmp_path / "first", options=options)
    build("rl", tmp_path / "first/export/verl", tmp_path / "second", options=options)
    for split, table in splits(tmp_path / "second").items():
        identity = ["dpk_source", "dpk_position"]
        assert table.drop_columns(identity) == splits(tmp_path / "first")[split].drop_columns(identity)
        assert set(table["agent_name"].to_pylist()) == {"tool"}


def test_a_run_with_nothing_left_writes_no_file(tmp_path):
    assert Built(tmp_path, {"a.jsonl": sums(range(3))}).files
    assert not Built(tmp_path, {}, max_prompt_length=1).files


@pytest.mark.parametrize("answers", [("54", "56", "54"), ("56", "54", "54")])
def test_row_order_does_not_choose_the_reward(tmp_path, answers):
    built = Built(tmp_path, {"a.jsonl": [{"question": "7 times 8?", "answer": each} for each in answers]})
    assert sorted(built.truths) == ["54", "56"]
    assert rows(built.output, "ededup")["answers_differ"].to_pylist() == [True, True]
    assert "several answers" in built.notes


def test_rows_that_differ_only_in_what_the_reward_sees_are_no_duplicates(tmp_path):
    infos = [{"index": 0, "seed": 1}, {"index": 1, "seed": 2}, {"index": 2, "seed": 1}]
    built = Built(tmp_path, {"a.parquet": [verl_row("Play.", "won", extra_info=info) for info in infos]})
    assert [row["extra_info"] for row in built.rows] == infos[:2]


@pytest.mark.parametrize("truth", [8, 2.5, "", ["a", "b"], {"target": ["heron"], "points": 2}])
def test_a_file_in_verls_layout_passes_unchanged(tmp_path, truth):
    def record(number):
        parts = [{"type": "text", "text": f"Question {number}"}]
        return {
            "data_source": "quiz",
            "prompt": [
                {"content": parts, "role": "user", "name": "first"},
                {"content": [{"type": "text", "text": "Well,"}], "role": "assistant", "name": None},
            ],
            "ability": None,
            "reward_model": {"ground_truth": truth, "style": "rule-lighteval", "weight": 0.5},
            "extra_info": {"index": f"id-{number}", "tools_kwargs": {"search": {"top": 3}}},
            "images": [{"bytes": picture("red"), "path": None}],
            "agent_name": "tool_agent",
            "question": "Another question",
            "answer": [number],
            "system": "Unused",
            "prompt_length": 2**40 + number,
        }

    records = [record(number) for number in range(30)]
    built = Built(tmp_path, {"rows.parquet": records})
    assert [{key: row[key] for key in row if not key.startswith("dpk_")} for row in built.rows] == records


def test_verls_rows_and_plain_ones_join(tmp_path):
    own = [verl_row("Legs of a spider?", 8, extra_info={"index": "a"})]
    built = Built(tmp_path, {"a.parquet": own, "b.jsonl": sums([2])})
    assert built.truths == [8, 4]
    with pytest.raises(BuildFailed, match=r"c\.jsonl .* `documents.string_columns` to \[.*reward_model\]"):
        Built(tmp_path, {"c.jsonl": [{"question": "After winter?", "answer": "spring"}]})
    built = Built(tmp_path, {}, documents={"string_columns": ["reward_model"]})
    assert built.truths == ["8", "4", "spring"]


def test_columns_whose_types_differ_need_no_option(tmp_path):
    files = {
        "a.parquet": [verl_row("Legs of a spider?", 8)],
        "b.jsonl": [verl_row("After winter?", "spring"), verl_row("Two birds?", ["heron", "egret"])],
        "c.jsonl": [{"prompt": "1+1?", "completion": 2}, {"prompt": "Hi", "completion": "Hello"}],
    }
    assert Built(tmp_path, files).truths == ["8", "spring", '["heron", "egret"]', "2", "Hello"]


def test_an_object_as_answer_keeps_its_own_keys(tmp_path):
    answers = [{"name": "Ada", "age": None}, {"city": "Oslo"}]
    built = Built(tmp_path, {"a.jsonl": [{"question": f"Who {each}?", "answer": each} for each in answers]})
    assert list(map(json.loads, built.truths)) == answers


def test_an_unknown_data_source_is_named(tmp_path):
    known = verl_row("2+2?", "4", data_source="openai/gsm8k")
    assert "no reward function" not in Built(tmp_path, {"a.jsonl": [known]}).notes
    notes = Built(tmp_path, {"b.jsonl": [verl_row("3+3?", "6", data_source="MATH-500")]}).notes
    assert "no reward function for the data_source 'MATH-500'" in notes
    assert "such as HuggingFaceH4/MATH-500" in notes


def test_columns_that_go_nowhere_are_named(tmp_path):
    records = [{"question": "Which?", "choices": ["a", "b"], "answer": 0}]
    assert "sees choices" in Built(tmp_path, {"a.jsonl": records}).notes
    built = Built(tmp_path, {}, context_columns=["choices"])
    assert built.questions("train") == {'Which?\n\n["a", "b"]'}
    assert "sees" not in built.notes


def test_verl_refuses_the_sides_of_a_split_step(tmp_path):
    recipe = {"extends": "rl", "steps": [{"split": {"test": 0.5, "before": "verl"}}]}
    with pytest.raises(UsageError, match=r"held-out documents.*`chat_prompts.test_fraction`"):
        Built(tmp_path, {"a.jsonl": sums(range(4))}, recipe=recipe)
