import json

import pyarrow as pa
import pytest

from tests.transforms.chat.chat_kit import BRIEF, TOOLS, convert, model_folder, sums
from transforms.chat._template import Renderer
from transforms.chat.chat_prompts import ChatPrompts
from transforms.errors import UsageError

USER = {"role": "user", "content": "Hi"}


def test_a_question_becomes_a_verl_row():
    transform = ChatPrompts(system_prompt="Be brief.", data_source="sums", ability="math")
    (row,), _ = convert([{"question": "What is 2+2?", "answer": 4}], transform)
    assert row["prompt"] == BRIEF
    assert (row["data_source"], row["ability"]) == ("sums", "math")
    assert row["reward_model"] == {"style": "rule", "ground_truth": "4"}
    assert row["prompt_text"] == (
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWhat is 2+2?<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    assert row["prompt_length"] == 24


def test_what_the_template_adds_counts_towards_the_limit():
    records = [{"messages": BRIEF, "answer": "4"}, {"messages": BRIEF[1:], "answer": "4"}]
    rows, (removed,) = convert(records, ChatPrompts(max_prompt_length=24))
    assert [row["prompt"] for row in rows] == [BRIEF]
    assert (removed["reason"], removed["measure"], removed["value"]) == ("too_long", "prompt_length", 37)


@pytest.mark.parametrize(
    "record",
    [
        {"question": "Hi", "answer": "4"},
        {"problem": "Hi", "ground_truth": 4.0},
        {"prompt": "Hi", "question": None, "answer": 4},
        {"messages": [], "question": "Hi", "answer": 4},
        {"messages": [USER | {"language": "en"}], "answer": "4"},
        {"messages": json.dumps([USER]), "answer": "4"},
        {"messages": [USER, {"role": "assistant", "content": "4"}]},
        {"messages": [USER, {"role": "assistant", "content": "It is 4."}], "answer": "4"},
        {"prompt": [USER], "reward_model": {"style": "rule", "ground_truth": "4"}},
        {"prompt": "Hi", "reward_model": {"style": "rule", "ground_truth": "4"}},
        {"messages": str([USER]), "answer": "4"},
        {"messages": {"role": ["user", "assistant"], "content": ["Hi", "4"]}},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}], "answer": "4"},
        {
            "messages": [
                {"role": "user", "parts": [{"text": "Hi"}]},
                {"role": "model", "parts": [{"text": "4"}]},
            ]
        },
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "4"}]},
        {"conversation": [{"role": "Human", "content": "Hi"}], "answer": "4"},
        {"instruction": "Hi", "input": "", "output": "4"},
        {"input": "Hi", "output": "4"},
        {"prompt": "Hi", "completion": "4"},
        {"prompt": [USER], "completion": [{"role": "assistant", "content": "4"}]},
        {"question": "Hi", "response": "4", "system_prompt": ""},
        {"problem": "Hi", "solution": "4"},
        {"problem": "Hi", "solution": "Two and two are 4.", "answer": "4"},
    ],
)
def test_every_usual_form_gives_the_same_row(record):
    (row,), _ = convert([record])
    assert (row["prompt"], row["reward_model"]["ground_truth"]) == ([USER], "4")
    # Pinned: another number would move prompts between users' training and test sets.
    assert row["extra_info"] == {"split": "train", "index": 6941147393142388}


@pytest.mark.parametrize(
    ("answer", "text"), [(0, "0"), (2.5, "2.5"), (False, "false"), (["é", "b"], '["é", "b"]')]
)
def test_an_answer_of_any_type_becomes_text(answer, text):
    (row,), _ = convert([{"question": "Hi", "answer": answer}])
    assert row["reward_model"]["ground_truth"] == text


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"question": None, "answer": "4"}, "no_prompt"),
        ({"question": " \n", "answer": "4"}, "no_prompt"),
        ({"messages": BRIEF[:1], "answer": "4"}, "no_prompt"),
        ({"messages": [{"role": "assistant", "content": "4"}]}, "no_prompt"),
        ({"question": "Hi"}, "no_answer"),
        ({"question": "Hi", "answer": float("nan")}, "no_answer"),
        ({"messages": ["Hi"], "answer": "4"}, "bad_messages"),
        ({"messages": USER, "answer": "4"}, "bad_messages"),
        ({"messages": json.dumps([USER])[:-1], "answer": "4"}, "bad_messages"),
        ({"messages": '[{"role": "user", "content": "\\ud83d"}]', "answer": "4"}, "bad_messages"),
        ({"messages": [{"from": "Alice", "value": "Hi"}], "answer": "4"}, "bad_messages"),
        ({"messages": [{"role": "user", "content": [{"type": "file"}]}], "answer": "4"}, "bad_messages"),
        ({"messages": [USER | {"tool_calls": [{"id": "1"}]}], "answer": "4"}, "bad_messages"),
    ],
)
def test_an_unusable_row_goes_to_the_ledger(record, reason):
    rows, ledger = convert([record])
    assert (rows, [entry["reason"] for entry in ledger]) == ([], [reason])


def test_a_reward_model_needs_no_answer():
    (row,), _ = convert([{"question": "Hi"}], ChatPrompts(reward_style="model"))
    assert row["reward_model"] == {"style": "model", "ground_truth": ""}


def test_a_row_keeps_what_it_brought():
    own = {"index": 7, "split": "validation", "tools_kwargs": {"calculator": 1}}
    record = {"q": "Hi", "a": "4", "level": 3, "data_source": "mine", "extra_info": own}
    transform = ChatPrompts(prompt_column="q", answer_column="a", extra_columns=["level"], test_fraction=0)
    (row,), _ = convert([record], transform)
    assert row["extra_info"] == own | {"split": "test", "level": 3}
    assert (row["data_source"], row["q"]) == ("mine", "Hi")


def test_the_split_follows_from_the_question_alone():
    def held_out(records, **options):
        rows, _ = convert(records, ChatPrompts(**options))
        return {row["question"] for row in rows if row["extra_info"]["split"] == "test"}

    records = sums(range(1000))
    tenth = held_out(records, test_fraction=0.1)
    assert 70 < len(tenth) < 130
    assert held_out(records[::-1], test_fraction=0.1, system_prompt="Think.") == tenth
    assert held_out(records, test_fraction=0.2) > tenth


def test_a_template_that_raises_removes_only_that_row(tmp_path):
    template = tmp_path / "strict.jinja"
    template.write_text("{{ raise_exception('No system role') if messages[0].role == 'system' else 'ok' }}")
    records = [{"messages": BRIEF, "answer": "4"}, {"messages": [USER], "answer": "4"}]
    rows, (removed,) = convert(records, ChatPrompts(chat_template=str(template)))
    assert [row["prompt_text"] for row in rows] == ["ok"]
    assert removed["reason"] == "template_error"
    assert "No system role" in removed["detail"]


def test_a_template_cannot_change_the_messages(tmp_path):
    transform = ChatPrompts(tokenizer=model_folder(tmp_path, chat_template="{{ messages.pop() }}"))
    _, (removed,) = convert(sums([1]), transform)
    assert "SecurityError" in removed["detail"]


def test_a_template_is_given_tools_and_a_fixed_date(tmp_path):
    folder = model_folder(tmp_path, chat_template="{{ strftime_now('%Y') }} {{ tools | tojson }}")
    (row,), _ = convert(sums([1]), ChatPrompts(tokenizer=folder, tools=TOOLS))
    assert row["prompt_text"] == f"2025 {json.dumps(TOOLS, ensure_ascii=False)}"


def test_an_edited_template_changes_the_state(tmp_path):
    before = ChatPrompts(tokenizer=model_folder(tmp_path, chat_template="a")).state()
    assert ChatPrompts(tokenizer=model_folder(tmp_path, chat_template="a")).state() == before
    assert ChatPrompts(tokenizer=model_folder(tmp_path, chat_template="b")).state() != before


@pytest.mark.parametrize(("template", "message"), [(None, "has no chat template"), ("\n{% if %}", "line 2")])
def test_a_missing_or_broken_template_is_refused_at_the_start(tmp_path, template, message):
    with pytest.raises(UsageError, match=message):
        ChatPrompts(tokenizer=model_folder(tmp_path, chat_template=template)).state()


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({}, {"query": ["Hi"]}, "Set `prompt_column` to one of: query"),
        ({"answer_column": "anser"}, {"question": ["Hi"], "answer": ["4"]}, "Did you mean 'answer'"),
        ({}, {"question": ["Hi"], "extra_info": [3]}, "not objects"),
    ],
)
def test_unfit_columns_are_refused_at_the_start(options, columns, message):
    with pytest.raises(UsageError, match=message):
        ChatPrompts(**options).output_schema(pa.table(columns).schema)


@pytest.mark.parametrize(
    "template",
    [
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{{ 9 ** (9 ** 9) }}",
    ],
)
def test_a_template_is_stopped_after_its_time(template):
    renderer = Renderer({}, seconds=0.2)
    with pytest.raises(UsageError, match=r"template takes over 0.2 seconds"):
        renderer.render([(template, {})])
    assert renderer.render([("{{ word }}", {"word": "next"})]) == ["next"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ 'x' | center(9 * 10 ** 9) }}", "GiB of memory"),
        ("{{ 'x' * 2000000 }}", "prints over 1,000,000 characters"),
        pytest.param("x" * 1_000_001, "has over 1,000,000 characters", id="long"),
        ("{{ messages | no_such_filter }}", "cannot be compiled"),
    ],
)
def test_a_template_that_passes_a_limit_stops_the_run(tmp_path, template, message):
    with pytest.raises(UsageError, match=message):
        convert(sums([1]), ChatPrompts(tokenizer=model_folder(tmp_path, chat_template=template)))


def test_a_huge_prompt_costs_one_row():
    rows, (removed,) = convert([{"question": "Why? " * 1_000_000, "answer": 1}, *sums([1])])
    assert (len(rows), removed["reason"]) == (1, "too_long")
