import pyarrow as pa
import pyarrow.parquet as pq

from tests.chat.chat_kit import BRIEF, sums, write_jsonl
from tests.pipeline_kit import build, ledger, rows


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


def test_keeping_nothing_gives_files_with_no_rows(tmp_path):
    write_jsonl(tmp_path / "in/a.jsonl", sums(range(3)))
    build("rl", tmp_path / "in", tmp_path / "out", options={"chat_prompts": {"max_prompt_length": 1}})
    assert [len(table) for table in splits(tmp_path / "out").values()] == [0, 0]
