import gzip
import json
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.transform_kit import apply
from tests.transforms.screening.screening_kit import prepared, write_records
from transforms.errors import UsageError
from transforms.screening._benchmarks import HUMANEVAL
from transforms.screening.decontaminate import Decontaminate
from transforms.screening.pii_redactor import PiiRedactor

QUESTION = "Mira's café sold 48 rolls in April, and half as many in May. How many rolls did it sell in all?"
CHINESE = "小明有五个苹果,吃了两个以后还剩下几个?"
THAI = "แม่ค้ามีส้มสิบสองผลขายไปห้าผลจะเหลือส้มอยู่กี่ผลในตะกร้า"


def details(transform, texts):
    ledger = apply(transform, {"contents": pa.array(texts, pa.string())}).ledger
    found = dict(zip(ledger["dpk_position"].to_pylist(), ledger["detail"].to_pylist(), strict=True))
    return [found.get(position) for position in range(len(texts))]


@pytest.fixture
def against(tmp_path):
    def make(records, **options):
        return prepared(Decontaminate(against=write_records(tmp_path / "quiz.jsonl", records), **options))

    return make


@pytest.mark.parametrize(
    "form", [str, json.dumps, str.upper, lambda text: textwrap.indent(text, "# ")], ids=range(4)
)
def test_every_task_of_humaneval_is_found(form):
    tasks = list(HUMANEVAL.records())
    # In capitals, an escape is one no longer.
    tasks = [task for task in tasks if form is not str.upper or "\\" not in task["docstring"]]
    found = details(Decontaminate(), [form(f"def f():\n{t['docstring']}\n{t['solution']}") for t in tasks])
    assert len(tasks) > 160
    assert all(found)
    assert found[0].startswith("HumanEval, task HumanEval/0 (")


def test_common_solutions_stay():
    assert not any(details(Decontaminate(), ["return x + y", "return len(string)", "", None]))


def test_prose_is_found_however_it_is_typeset(against):
    step = against([{"id": "q7", "question": QUESTION}, {"question": CHINESE}, {"question": THAI}])
    typeset = QUESTION.replace("'", "’").replace("é", "e\u0301").replace(" ", "\u00a0\n").upper()
    wide = CHINESE.replace(",", ",\n").replace("?", "?")
    texts = [
        f"Quiz: {typeset} Next",
        json.dumps(QUESTION),
        f"例题:{wide}答",
        json.dumps(CHINESE),
        f"ข้อ{THAI}ตอบ",
    ]
    assert details(step, texts) == [f"quiz, task {task} (question)" for task in ("q7", "q7", 2, 2, 3)]
    assert not any(details(step, [QUESTION.replace("48", "50"), CHINESE[:9], "完全无关的一句话。" * 9]))


def test_labels_links_and_numbers_remove_nothing(against):
    shared = {"subject": "high school government and politics", "input": " ".join(map(str, range(40)))}
    link = "https://quiz.example.org/problems/selling-rolls-in-spring"
    step = against([{"q": f"{n} {QUESTION}", "url": f"{link}{n}", **shared} for n in range(6)])
    assert not any(details(step, [*shared.values(), f"{link}1"]))


def test_fields_choose_among_nested_texts(against):
    records = [{"question": QUESTION, "choices": {"text": ["no", CHINESE]}}]
    assert all(details(against(records), [QUESTION, CHINESE]))
    assert details(against(records, fields="choices"), [QUESTION, CHINESE]) == [
        None,
        "quiz, task 1 (choices.text)",
    ]
    with pytest.raises(UsageError, match="Did you mean 'question'"):
        against(records, fields=["choices", "questoin"])


def test_a_short_question_is_found_with_its_answer(against):
    step = against([{"q": "Who wrote Middlemarch?", "a": "It was George Eliot"}, {"q": "Why?"}])
    assert details(step, ["Who wrote Middlemarch?", "Who wrote Middlemarch? It was George Eliot."]) == [
        None,
        "quiz, task 1 (all fields)",
    ]
    assert step.prepared["notes"].to_pylist() == ["1 of the 2 tasks of quiz are too short to look for."]


def test_ngrams_find_partial_copies(against):
    records, parts = [{"q": QUESTION}, {"q": CHINESE + THAI}], [QUESTION[12:75], CHINESE + THAI[:12]]
    assert not any(details(against(records), parts))
    assert all(details(against(records, ngram_size=10), parts))


def test_a_redacted_copy_is_found(against):
    task = "Write a message to jo@corp.io which says that the host 93.184.216.34 is down."
    (copy,) = apply(PiiRedactor(), {"contents": [task]}).rows["contents"].to_pylist()
    assert all(details(against([{"q": task}]), [task, copy]))


def test_formats(tmp_path):
    pq.write_table(pa.table({"q": [QUESTION]}), tmp_path / "a.parquet")
    (tmp_path / "b.parquet.gz").write_bytes(gzip.compress((tmp_path / "a.parquet").read_bytes()))
    (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(json.dumps({"q": QUESTION}).encode("utf-8-sig")))
    (tmp_path / "d.json").write_text(json.dumps([{"q": QUESTION}], indent=2))
    for path in tmp_path.iterdir():
        assert details(prepared(Decontaminate(against=path)), [QUESTION]) == [f"{path.name[0]}, task 1 (q)"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n", "is empty"),
        (b'{"answer": 4, "q": "Why?"}', "has no text of 30 letters"),
        (b'{"q": "a"}\n{"q": ', "neither JSON Lines nor Parquet.*line 2"),
        (b"PAR1 cut off", "cannot be read"),
        (gzip.compress(json.dumps(QUESTION).encode())[:-12], "cannot be read"),
        (b'{"q": "caf\xe9"}', "not Unicode"),
    ],
    ids=range(6),
)
def test_a_useless_benchmark_is_refused(tmp_path, data, message):
    (tmp_path / "quiz.jsonl").write_bytes(data)
    with pytest.raises(UsageError, match=f"quiz.jsonl.*{message}"):
        prepared(Decontaminate(against=tmp_path / "quiz.jsonl"))
