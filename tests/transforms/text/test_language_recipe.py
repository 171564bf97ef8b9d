from tests.pipeline_kit import build, ledger, rows, write_texts
from tests.transforms.text.fasttext_kit import LID_176
from tests.transforms.text.prose import ENGLISH, UNSPACED
from transforms.text.doc_quality import COLUMNS


def run(tmp_path, texts, **options):
    write_texts(tmp_path / "in" / "a.jsonl", texts)
    options["lang_id.model_url"] = LID_176
    build("language", tmp_path / "in", tmp_path / "out", options=options, until="filter")
    return rows(tmp_path / "out", "filter")


def test_a_copy_that_the_rules_reject_displaces_no_good_one(tmp_path):
    kept = run(tmp_path, [ENGLISH + " ##########", ENGLISH])
    assert kept["contents"].to_pylist() == [ENGLISH]
    assert kept.schema.names == [
        *rows(tmp_path / "out", "documents").schema.names,
        "detected_pii",
        "lang",
        "score",
        *COLUMNS,
    ]


def test_scripts_without_spaces_pass_on_their_merits(tmp_path):
    articles = [*UNSPACED.values()]
    copies = [text[:60] + text[61:] for text in articles]
    spam = [text[:13] * 40 for text in articles]
    numbers = "价格表格如下所示，单位是人民币。\n" + "\n".join(f"{n * 37} {n * 91} 元" for n in range(30))
    kept = run(tmp_path, [*articles, *copies, *spam, numbers])
    assert kept["lang"].to_pylist() == [*UNSPACED]
    assert ledger(tmp_path / "out", "fdedup")["kept_position"].to_pylist() == [0, 1, 2]


def test_the_users_criteria_add_to_the_rules(tmp_path):
    texts = [UNSPACED["zh"], "Too short.", ENGLISH.upper()]
    kept = run(tmp_path, texts, **{"filter.criteria_list": ["lang = 'en'"]})
    assert kept["contents"].to_pylist() == texts[2:]
