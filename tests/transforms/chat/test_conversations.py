import base64
import json

import pytest

from tests.transforms.chat.chat_kit import TOOLS, Built, convert, model_folder, picture, verl_row
from transforms.chat.chat_prompts import ChatPrompts

RED, BLUE = picture("red"), picture("blue")
RED_URL = f"data:image/png;base64,{base64.b64encode(RED).decode()}"


def turns(row):
    return [(message["role"], message["content"]) for message in row["prompt"]]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"question": "2?", "system": "Binary."}, [("system", "Binary."), ("user", "2?")]),
        (
            {"conversations": [{"from": "system", "value": "Be brief."}, {"from": "human", "value": "2?"}]}
            | {"system": "Binary."},
            [("system", "Binary.\n\nBe brief."), ("user", "2?")],
        ),
        (
            {"messages": [{"role": "developer", "content": "Binary."}, {"role": "user", "content": "2?"}]},
            [("system", "Binary."), ("user", "2?")],
        ),
        (
            {"instruction": "Give the opposite.", "input": "opposite", "history": [["Hi", "Hello"]]},
            [("user", "Hi"), ("assistant", "Hello"), ("user", "Give the opposite.\n\nopposite")],
        ),
        ({"question": "Who?", "context": "Ada wrote it."}, [("user", "Who?\n\nAda wrote it.")]),
        ({"prompt": "Turn: up", "instruction": "Turn:", "input": "up"}, [("user", "Turn: up")]),
        (
            {
                "messages": [
                    {"role": "user", "content": [{"text": text} for text in ("One", "two", " three")]}
                ]
            },
            [("user", "One\ntwo three")],
        ),
    ],
)
def test_all_that_a_row_says_reaches_the_prompt(record, expected):
    (row,), _ = convert([record | {"answer": "10"}])
    assert turns(row) == expected


def test_strings_parts_and_tool_calls_in_one_file(tmp_path):
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    openai = [
        {"role": "user", "content": [{"type": "text", "text": "Add."}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "2"},
        {"role": "assistant", "content": "It is 2."},
    ]
    sharegpt = [
        {"from": "human", "value": "Add more."},
        {"from": "function_call", "value": '{"name": "add", "arguments": {"a": 1}}'},
        {"from": "observation", "value": "2"},
        {"from": "function_call", "value": '{"name": "add", "arguments": {"b": 2}}'},
    ]
    records = [
        {"messages": openai, "tools": TOOLS},
        {"conversations": sharegpt, "tools": json.dumps([TOOLS[0]["function"]])},
        {"question": "Hi", "answer": "Hello"},
    ]
    built = Built(tmp_path, {"a.jsonl": records})
    first, second, third = built.rows
    assert turns(first) == [("user", "Add."), ("assistant", ""), ("tool", "2")]
    assert (first["prompt"][1]["tool_calls"], first["prompt"][2]["tool_call_id"]) == ([call], "c1")
    assert second["prompt"][1]["tool_calls"] == [call | {"id": None}]
    assert built.truths == ["It is 2.", '[{"name": "add", "arguments": {"b": 2}}]', "Hello"]
    assert json.loads(first["tools"]) == json.loads(second["tools"]) == TOOLS
    assert (turns(third), third["tools"]) == ([("user", "Hi")], None)


def test_a_rows_tools_count_towards_its_length(tmp_path):
    transform = ChatPrompts(tokenizer=model_folder(tmp_path, chat_template="{{ tools | tojson }}"))
    (row,), _ = convert([{"question": "Hi", "answer": 1, "tools": json.dumps(TOOLS)}], transform)
    assert json.loads(row["prompt_text"]) == TOOLS


def asking(*parts):
    return {"messages": [{"role": "user", "content": [*parts, {"type": "text", "text": "Which?"}]}]}


@pytest.mark.parametrize(
    "record",
    [
        {"question": "Which?", "image": "red.png"},
        {"question": "Which?", "image": base64.b64encode(RED).decode()},
        {"question": "Which?", "image": {"bytes": RED, "path": "gone.png"}},
        {"problem": "<image>Which?", "images": [{"bytes": None, "path": "red.png"}]},
        asking({"type": "image"}) | {"images": [RED]},
        asking({"type": "image_url", "image_url": {"url": RED_URL}}),
    ],
)
def test_a_picture_is_stored_as_verl_reads_it(tmp_path, record):
    (tmp_path / "red.png").write_bytes(RED)
    (row,), _ = convert([record | {"answer": "red"}], folder=tmp_path)
    assert turns(row) == [("user", "<image>Which?")]
    assert [image["bytes"] for image in row["images"]] == [RED]


@pytest.mark.parametrize(
    "record",
    [
        {"question": "Which?", "image": "absent.png"},
        {"question": "Which?", "image": RED[:60]},
        {"question": "<image><image>Which?", "images": [RED]},
        asking({"type": "image"}),
    ],
)
def test_a_prompt_never_goes_out_without_its_picture(tmp_path, record):
    _, (removed,) = convert([record | {"answer": "red"}], folder=tmp_path)
    assert removed["reason"] == "bad_images"


def test_one_question_on_different_pictures_is_no_duplicate(tmp_path):
    records = [verl_row("<image>Square?", "yes", images=[{"bytes": each}]) for each in (RED, BLUE, RED)]
    built = Built(tmp_path, {"a.parquet": records})
    assert [row["images"] for row in built.rows] == [[{"bytes": RED}], [{"bytes": BLUE}]]
    assert "tokens of pictures are not counted" in built.notes
