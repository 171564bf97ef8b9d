import random

import pyarrow.parquet as pq
import pytest

from dpk_assets import BuildFailed
from tests.pipeline_kit import files_holding, ledger, rows
from tests.transforms.chat.chat_kit import write_jsonl
from tests.transforms.chat.sft_kit import chat, exported, run_sft
from tests.transforms.screening.screening_kit import github_token
from transforms.chat import _packing
from transforms.errors import UsageError

NO_TEST = {"chat_messages.test_fraction": 0}


def words(seed, count):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefgh", k=4)) for _ in range(count))


def records(numbers):
    return [{"prompt": f"What comes after {n}?", "completion": words(n, 1 + n * 7 % 23)} for n in numbers]


def removed(output, *steps):
    return {step: ledger(output, step)["dpk_position"].to_pylist() for step in steps}


def test_copies_benchmarks_and_keys_go_and_lookalikes_stay(tmp_path):
    task = "How many rolls did the baker sell in April and May together?"
    write_jsonl(tmp_path / "benchmark.jsonl", [{"question": task}])
    answer, document = words(1, 100), words(2, 500)
    conversations = [
        chat("Tell a tale.", answer),
        chat("Tell a tale.", answer),
        chat("Tell a tale.", f"{answer} The end."),
        chat("Tell a tale.", words(3, 100)),
        chat(f"Solve this: {task.upper()}", "72"),
        chat(f"Is {github_token()} my key?", "Write to ada@example-mail.de."),
        # One long document, as the question's context or as the system message, makes no duplicates.
        *(chat(f"{document} {question}", "No.") for question in ("Is it true?", "Is it new?")),
        *(chat(question, "No.", system=document) for question in ("Is it true?", "Is it new?")),
    ]
    files = {"a.jsonl": [{"messages": each} for each in conversations]}
    options = NO_TEST | {"decontaminate.against": str(tmp_path / "benchmark.jsonl")}
    assert not run_sft(tmp_path, files, options).errors
    output = tmp_path / "out"
    assert removed(output, "decontaminate", "ededup", "fdedup") == {
        "decontaminate": [4],
        "ededup": [1],
        "fdedup": [2],
    }
    assert [row["dpk_position"] for row in exported(output, "sft/train")] == [0, 3, 5, 6, 7, 8, 9]
    shown = str(rows(output, "chat_tokens")["rendered"][2])
    assert "Is <KEY> my key?" in shown and "ada@example-mail.de" in shown
    assert {name.split("/")[0] for name in files_holding(output, github_token())} == {
        "documents",
        "chat_messages",
    }

    options |= {"ededup.text_column": "prompt_text", "pii_redactor.entities": ["KEY", "EMAIL_ADDRESS"]}
    run_sft(tmp_path, {}, options)
    assert removed(output, "ededup") == {"ededup": [1, 2, 3]}
    assert "Write to <EMAIL>." in str(rows(output, "chat_tokens")["rendered"][1])


def test_equal_prompts_stay_on_one_side(tmp_path):
    asked = [f"What comes after {number}?" for number in range(40)]
    longer = [
        {"messages": chat(f" {each.upper()}", "No idea.", "Sure?", "Yes.", system="Hm.")} for each in asked
    ]
    pairs = [{"prompt": each, "chosen": "This.", "rejected": "That."} for each in asked]
    files = {"a.jsonl": records(range(40)), "b.jsonl": longer, "c.jsonl": pairs}
    run_sft(tmp_path, files, {"chat_messages.test_fraction": 0.3})
    held = [row for kind in ("sft", "dpo") for row in exported(tmp_path / "out", f"{kind}/test")]
    a, b, c = ([row["dpk_position"] for row in held if row["dpk_source"] == name] for name in files)
    assert a == b == c and 5 < len(a) < 20


def test_a_test_file_is_held_out_and_its_questions_leave_the_training_data(tmp_path):
    greetings = [{"messages": chat("Hi!", "Hello.", f"Who is number {n}?", words(n, 9))} for n in (1, 2)]
    files = {
        "train.jsonl": [*records(range(5)), greetings[0]],
        "test.jsonl": [*records([4, 5]), greetings[1]],
    }
    publishing = {"publish": {"after": "fdedup", "columns": ["messages"]}}
    run_sft(tmp_path, files, recipe={"extends": "sft", "steps": [publishing]})
    output = tmp_path / "out"
    assert [len(pq.read_table(file)) for file in sorted(output.glob("export/publish/data/*"))] == [3, 5]
    assert [row["dpk_position"] for row in exported(output, "sft/train")] == [0, 1, 2, 3, 5]
    assert [row["dpk_source"] for row in exported(output, "sft/test")] == ["test.jsonl"] * 3
    assert ledger(output, "chat_split")["reason"].to_pylist() == ["in_test_split"]


def test_packing_keeps_conversations_whole_at_any_shard_size_and_after_updates(tmp_path, monkeypatch):
    monkeypatch.setattr(_packing, "WINDOW", 8)
    options = {"trl.pack_length": 512, "chat_messages.test_fraction": 0.2}
    run_sft(tmp_path, {"b.jsonl": records(range(100))}, options, shard_size="4KB")
    run_sft(tmp_path, {"a.jsonl": records(range(100, 150))}, options, shard_size="4KB")
    run_sft(tmp_path, {}, options, output="fresh")
    tokens = {
        (row["dpk_source"], row["dpk_position"]): row
        for row in rows(tmp_path / "out", "chat_tokens").to_pylist()
    }
    for split in ("test", "train"):
        sequences = exported(tmp_path / "out", f"sft/{split}")
        updated, fresh = (tmp_path / name / f"export/trl/sft/{split}.parquet" for name in ("out", "fresh"))
        assert updated.read_bytes() == fresh.read_bytes()
        for sequence in sequences:
            members = [tokens.pop(tuple(each.values())) for each in sequence["documents"]]
            assert {each["split"] for each in members} == {split}
            assert sequence["seq_lengths"] == [each["token_count"] for each in members]
            assert sequence["position_ids"] == [at for each in members for at in range(each["token_count"])]
            for name in ("input_ids", "labels"):
                assert sequence[name] == [token for each in members for token in each[name]]
    lengths = [len(sequence["input_ids"]) for sequence in sequences]
    assert not tokens and max(lengths) <= 512 and sum(lengths) > 0.85 * 512 * len(lengths)

    with pytest.raises(BuildFailed, match=r"never splits one. Set `chat_tokens.max_length` to 100"):
        run_sft(tmp_path, {}, options | {"trl.pack_length": 100}, output="fresh")


def test_a_tokenizer_with_no_template_is_refused_before_any_work(tmp_path):
    with pytest.raises(UsageError, match=r"has no chat template.*`chat_template`"):
        run_sft(tmp_path, {"a.jsonl": records([1])}, {"chat_tokens.tokenizer": "openai-community/gpt2"})
    assert not (tmp_path / "out/documents").exists()


def test_a_run_that_leaves_nothing_fails(tmp_path):
    (error,) = run_sft(tmp_path, {"a.jsonl": records([1])}, {"chat_tokens.max_length": 5}).errors
    assert "chat_tokens removed every document (too_long 1)" in error.message
