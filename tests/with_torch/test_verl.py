"""The recipe's files under verl's own dataset class and reward functions."""

import datasets
import pytest
import ray
from omegaconf import OmegaConf
from transformers import AutoTokenizer
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn, get_dataset_class
from verl.utils.reward_score import default_compute_score

from tests.transforms.chat.chat_kit import MODEL, Built, convert, picture, verl_row
from transforms.chat._rewards import KNOWN, reward_of
from transforms.chat.chat_prompts import ChatPrompts

# Each is an answer as a data set has it, and what a model that is right would say.
GSM8K = [
    ("6 * 7 = <<6*7=42>>42 jars.\n#### 42", "#### 42"),
    ("400 * 3 = 1,200.\n#### 1,200", "So 1,200.\n#### 1,200"),
    ("It falls by 3.\n#### -3\n", "#### -3"),
    ("$18.00", "#### 18"),
    (2.5, "#### 2.5"),
]
MATH = [
    (r"First $\boxed{1}$, then $\boxed{\frac{1}{\sqrt{2}}}$.", r"It is $\boxed{\frac{1}{\sqrt{2}}}$"),
    (r"The set is $\boxed{\{1, 2\}}$.", r"\boxed{\{1,2\}}"),
    (r"So we get $\boxed 9$.", r"\boxed{9}"),
    (r"Hence \fbox{12}.", r"\boxed{12}"),
    ("$x^2$", r"\boxed{x^2}"),
]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")

    def load(built, processor=None, **settings):
        usual = {"cache_dir": str(tmp_path / "cache"), "filter_overlong_prompts_workers": None}
        config = OmegaConf.create(usual | settings)
        files = [str(path) for path in built.files.values()]
        tokenizer = AutoTokenizer.from_pretrained(built.model)
        items = get_dataset_class(config)(files, tokenizer, config, processor)
        return sorted((items[at] for at in range(len(items))), key=lambda item: item["dpk_position"])

    yield load
    assert not ray.is_initialized()


def score(row, said):
    result = default_compute_score(row["data_source"], said, row["reward_model"]["ground_truth"])
    return result["score"] if isinstance(result, dict) else result


@pytest.mark.parametrize(
    ("source", "columns", "pairs", "mark"),
    [
        ("openai/gsm8k", ("question", "answer"), GSM8K, "####"),
        ("DigitalLearningGmbH/MATH-lighteval", ("problem", "solution"), MATH, r"\boxed{}"),
        ("aime24", ("problem", "solution"), [(r"So $\boxed{204}$.", "Answer: 204")], "Answer:"),
        ("numina_cn_k12", ("problem", "solution"), [(r"Thus $\boxed{7}$.", r"\boxed{7}")], r"\boxed{}"),
        ("searchR1_nq", ("question", "answer"), [(["heron", "egret"], "<answer>Egret</answer>")], "<answer>"),
    ],
)
def test_a_right_answer_earns_full_reward(tmp_path, load, source, columns, pairs, mark):
    records = [dict(zip(columns, (f"Problem {at}?", pair[0]), strict=True)) for at, pair in enumerate(pairs)]
    items = load(Built(tmp_path, {"a.jsonl": records}, data_source=source))
    assert [score(item, said) for item, (_, said) in zip(items, pairs, strict=True)] == [1.0] * len(pairs)
    assert all(score(item, "#### 77\n\\boxed{77}") <= 0 for item in items)
    assert all(item["raw_prompt"][-1]["content"].count(mark) == 1 for item in items)
    assert len(collate_fn(items)["dummy_tensor"]) == len(pairs)


def test_a_worked_answer_in_verls_layout_is_mended_and_its_prompt_left_alone():
    record = verl_row("Jars?", GSM8K[0][0], data_source="openai/gsm8k")
    (row,), _ = convert([record])
    assert (score(row, "#### 42"), row["prompt"]) == (1.0, record["prompt"])


@pytest.mark.parametrize(
    ("source", "solution"),
    [("openai/gsm8k", "#### many"), ("lighteval/MATH", "We see that it is 5."), ("apps", "print(1)")],
)
def test_a_row_that_could_earn_nothing_goes_to_the_ledger(source, solution):
    _, (removed,) = convert([{"problem": "Hi", "solution": solution}], ChatPrompts(data_source=source))
    assert removed["reason"] == "bad_answer"


def test_the_sources_that_we_know_are_verls():
    named = {each for each in default_compute_score.__code__.co_consts if isinstance(each, str | tuple)}
    groups = [each for each in named if isinstance(each, tuple) and each[0] in KNOWN]
    assert {name for group in groups for name in group} | (named & set(KNOWN)) == set(KNOWN)
    assert reward_of("custom") is None
    with pytest.raises(NotImplementedError):
        default_compute_score("custom", "4", "4")


def test_verl_counts_no_prompt_over_the_limit(tmp_path, load):
    records = [{"question": "\n\n1" * number, "answer": 1} for number in range(1, 20)]
    built = Built(tmp_path, {"a.jsonl": records}, tokenizer=MODEL, max_prompt_length=64)
    assert 5 < len(load(built, max_prompt_length=64)) == len(built.rows) < len(records)


def test_verl_finds_the_pictures(tmp_path, load):
    records = [{"question": "Which?", "image": picture(name), "answer": name} for name in ("red", "blue")]
    items = load(Built(tmp_path, {"a.parquet": records}), object(), filter_overlong_prompts=False)
    shown = [item["raw_prompt"][0]["content"][0]["image"].getpixel((0, 0)) for item in items]
    assert shown == [(255, 0, 0), (0, 0, 255)]


def test_verl_and_our_class_read_tool_calls_and_own_columns(tmp_path, load):
    calls = [{"function": {"name": "add", "arguments": {"a": 1}}}]
    messages = [
        {"role": "user", "content": "Add."},
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "content": "2"},
    ]
    info = {"tools_kwargs": {"add": {"top": 1, "create_kwargs": {}}}, "interaction_kwargs": {}}
    own = verl_row("Hi", "Hello", agent_name="tool_agent", extra_info=info)
    built = Built(tmp_path, {"a.jsonl": [{"messages": messages, "answer": 2}, own]})
    ours = {"path": "pkg://dpk_assets.training", "name": "VerlChatDataset"}
    assert get_dataset_class(OmegaConf.create({})) is RLHFDataset
    for first, second in (load(built), load(built, custom_cls=ours)):
        assert first["raw_prompt"][1]["tool_calls"][0]["function"] == {"name": "add", "arguments": '{"a": 1}'}
        assert (second["agent_name"], second["tools_kwargs"]) == ("tool_agent", {"add": {"top": 1}})
