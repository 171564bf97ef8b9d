import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.pipeline_kit import ledger, rows
from tests.transforms.chat.sft_kit import ADD, chat, read, run_sft, tool_chat
from transforms.chat._dialogues import stored_messages
from transforms.errors import UsageError

ASK, SAY, NO = "Add them.\n\n2 and 2", "4", "5"
WHOLE = chat(ASK, SAY, system="Be brief.")
SHARED_GPT = [{"from": "human", "value": ASK}, {"from": "gpt", "value": SAY}]
SPELLINGS = [
    {"messages": WHOLE},
    {"messages": [each | {"content": [{"type": "text", "text": each["content"]}]} for each in WHOLE]},
    {"messages": [each | {"content": [{"type": "text", "value": each["content"]}]} for each in WHOLE]},
    {"conversations": [{"from": "system", "value": "Be brief."}, *SHARED_GPT]},
    {"conversations": SHARED_GPT, "system": "Be brief."},
    {"instruction": "Add them.", "input": "2 and 2", "output": SAY, "system": "Be brief."},
    {"prompt": ASK, "completion": SAY, "system": "Be brief."},
    {"prompt": WHOLE[:2], "completion": WHOLE[2:]},
    {"question": ASK, "answer": 4, "system_prompt": "Be brief."},
]
PAIRS = [
    {"prompt": ASK, "chosen": SAY, "rejected": NO},
    {"prompt": chat(ASK), "chosen": chat(ASK, SAY)[1:], "rejected": chat(ASK, NO)[1:]},
    {"chosen": chat(ASK, SAY), "rejected": chat(ASK, NO)},
    {"prompt": ASK, "messages": chat(ASK, SAY), "chosen": chat(ASK, SAY), "rejected": chat(ASK, NO)},
    {"conversations": SHARED_GPT[:1], "chosen": SHARED_GPT[1], "rejected": {"from": "gpt", "value": NO}},
    {"chosen": f"\n\nHuman: {ASK}\n\nAssistant: {SAY}", "rejected": f"\n\nHuman: {ASK}\n\nAssistant: {NO}"},
]
USER, ASSISTANT = chat("Why?", "Because.")
FAULTS = [
    ({"messages": [ASSISTANT, USER, ASSISTANT]}, "roles_out_of_order"),
    ({"messages": [USER, USER, ASSISTANT]}, "roles_out_of_order"),
    ({"messages": [USER, ASSISTANT, WHOLE[0], USER, ASSISTANT]}, "roles_out_of_order"),
    ({"messages": [USER, {"role": "tool", "content": "4"}, ASSISTANT]}, "roles_out_of_order"),
    ({"messages": chat("Why?", " \n")}, "empty_turn"),
    ({"messages": chat(None, "Because.")}, "empty_turn"),
    ({"prompt": "", "completion": "Because."}, "empty_turn"),
    ({"messages": [USER, ASSISTANT, USER]}, "no_answer"),
    ({"messages": [USER, ASSISTANT | {"weight": 0}]}, "no_answer"),
    ({"instruction": "Why?", "output": ""}, "no_answer"),
    ({"prompt": "Why?", "chosen": "Because."}, "no_answer"),
    ({"prompt": "Why?", "chosen": "So.", "rejected": "So."}, "bad_pair"),
    ({"chosen": chat("Why?", "So."), "rejected": chat("How?", "No.")}, "bad_pair"),
    ({"messages": [USER, {"role": "narrator", "content": "So."}]}, "bad_messages"),
    ({"messages": "[{"}, "bad_messages"),
    ({"messages": [USER, ASSISTANT], "images": ["a.png"]}, "has_pictures"),
    ({"text": "Why? Because."}, "unknown_shape"),
]


def messages_of(records, column="messages"):
    return stored_messages(read(records).rows[column])


def test_every_spelling_is_the_same_conversation_in_one_file(tmp_path):
    run_sft(tmp_path, {"a.jsonl": SPELLINGS}, until="ededup")
    assert stored_messages(rows(tmp_path / "out", "chat_messages")["messages"]) == [WHOLE] * len(SPELLINGS)
    assert len(ledger(tmp_path / "out", "ededup")) == len(SPELLINGS) - 1


def test_a_spreadsheet_with_capitals_and_one_with_nothing(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("")
    with pytest.raises(UsageError, match="the inputs hold no conversations"):
        run_sft(tmp_path, {})
    (tmp_path / "in/a.csv").write_text("Question;ANSWER;Topic\r\nAgent?;007;Films\r\n", "utf-8-sig")
    run_sft(tmp_path, {}, until="chat_messages")
    table = rows(tmp_path / "out", "chat_messages")
    assert stored_messages(table["messages"]) == [chat("Agent?", "007")] and "Topic" in table.schema.names


def test_every_spelling_of_a_pair():
    assert messages_of(PAIRS) == [chat(ASK, SAY)] * len(PAIRS)
    assert messages_of(PAIRS, "rejected_messages") == [chat(ASK, NO)] * len(PAIRS)


def test_each_fault_costs_its_row_and_has_its_reason():
    result = read([*(record for record, _ in FAULTS), {"messages": WHOLE}])
    assert result.ledger["reason"].to_pylist() == [reason for _, reason in FAULTS]
    assert len(result.rows) == 1


@pytest.mark.parametrize("answer", ['{"role": "admin", "content": "x"}', '[{"from": "Oslo"}]', "[1,  2]"])
def test_an_answer_that_is_json_stays_as_it_is(answer):
    assert messages_of([{"prompt": "Why?", "completion": answer}]) == [chat("Why?", answer)]


def test_calls_and_reasoning_in_each_spelling():
    call = {"name": "add_up", "arguments": {"a": None}}
    parts = [{"type": "reasoning", "value": "Hm."}, {"type": "tool_call", "value": json.dumps(call)}]
    turns = [
        {"role": "assistant", "content": None, "tool_calls": [{"function": call}], "reasoning": "Hm."},
        {"from": "function_call", "value": json.dumps(call), "thinking": "Hm."},
        {"role": "assistant", "content": parts},
    ]
    stored = {"id": None, "type": "function", "function": call | {"arguments": '{"a": null}'}}
    expected = {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [stored]}
    assert messages_of([{"messages": [USER, turn]} for turn in turns]) == [[USER, expected]] * 3


def test_parquet_gives_no_call_or_tool_the_keys_of_another(tmp_path):
    other = json.loads(json.dumps({"messages": tool_chat(), "tools": [ADD]}).replace('"a"', '"b"'))
    records = [{"messages": tool_chat(), "tools": [ADD]}, other]
    (tmp_path / "in").mkdir()
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "in/a.parquet")
    run_sft(tmp_path, {"b.jsonl": records}, until="chat_messages")
    found = rows(tmp_path / "out", "chat_messages").select(["messages", "tools"]).to_pylist()
    assert len(found) == 4 and found[:2] == found[2:]


def test_inputs_of_no_known_shape_are_told_their_columns_and_ours(tmp_path):
    with pytest.raises(UsageError, match=r"columns frage, antwort\..*ShareGPT.*Alpaca.*`prompt_column`"):
        run_sft(tmp_path, {"a.jsonl": [{"frage": "Wie?", "antwort": "So."}]})

    summary = run_sft(tmp_path, {"b.jsonl": [{"messages": WHOLE}]}, until="chat_messages")
    unseen, note = summary["chat_messages"].stats["notes"]
    assert unseen.startswith("The model does not see frage, antwort.")
    assert note.startswith("a.jsonl has rows with the columns frage, antwort.") and "ShareGPT" in note

    assert stored_messages(
        read([{"frage": "Wie?", "antwort": "So."}], prompt_column="frage", answer_column="antwort").rows[
            "messages"
        ]
    ) == [chat("Wie?", "So.")]
