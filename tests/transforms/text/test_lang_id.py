import json
import shutil
from pathlib import Path
from unicodedata import normalize

import pyarrow as pa
import pytest

from tests.data_prep_kit import recorded
from tests.transform_kit import apply
from tests.transforms.text.fasttext_kit import LID_176
from transforms.errors import UsageError
from transforms.text.lang_id import LangId, _language_tag
from transforms.text.language_id_score_filter import LanguageIdScoreFilter

TEXTS = {
    "en": "The river rises in the hills\nand reaches the sea after many miles.",
    "de": "Der Fluss entspringt in den Hügeln\r\nund erreicht nach vielen Meilen das Meer.",
    "ru": "Река берёт начало в холмах и через много миль впадает в море.",
    "ja": "その川は丘に源を発し、長い道のりを経て海に注ぎます。",
}


def identified(texts, **options):
    return apply(LangId(**{"model_url": LID_176} | options), {"contents": pa.array(texts, pa.string())})


def test_languages_scores_and_counts():
    found = identified([*TEXTS.values(), TEXTS["en"], None, "", " \n"])
    assert found.rows["lang"].to_pylist() == [*TEXTS, "en", None, None, None]
    scores = found.rows["score"].to_pylist()
    assert all(0.8 < score <= 1 and score == round(score, 3) for score in scores[:5])
    assert scores[5:] == [None] * 3
    assert found.stats == {"en": 2, "de": 1, "ru": 1, "ja": 1}


@pytest.mark.parametrize("max_characters", [50, 1000, None])
def test_neither_a_preamble_nor_an_appendix_decides(max_characters):
    english, german = TEXTS["en"] * 20, TEXTS["de"] * 100
    texts = [
        english + german,
        german + english,
        english + german + english,
        f"Der Fluss{' ' * 90_000}und das Meer",
    ]
    assert identified(texts, max_characters=max_characters).rows["lang"].to_pylist() == ["de"] * 4


@pytest.mark.parametrize("respell", [str.upper, str.title, lambda text: normalize("NFD", text)])
def test_neither_case_nor_unicode_form_misleads(respell):
    texts = TEXTS | {"fr": "Le pont sera fermé à la fin du mois.", "ko": "다리는 이달 말까지 닫힙니다."}
    found = identified([*map(respell, texts.values()), "KAPIYI HER ZAMAN KAPALI TUTMANIZ GEREKİYOR"]).rows
    assert found["lang"].to_pylist() == [*texts, "tr"]
    assert min(found["score"].to_pylist()) > 0.8


def test_a_language_code_may_have_any_case_and_must_be_known():
    def kept(lang):
        transform = LanguageIdScoreFilter(lang=lang, model=LID_176)
        transform.state()
        return apply(transform, {"contents": [*TEXTS.values()]}).rows["lang"].to_pylist()

    assert (kept("EN"), kept(["De", "JA"])) == (["en"], ["de", "ja"])
    with pytest.raises(UsageError, match="'en-US', which the model never answers"):
        kept("en-US")


def test_a_column_of_the_input_is_never_overwritten():
    table = {"contents": [TEXTS["de"]], "score": [4.5]}
    with pytest.raises(UsageError, match=r"'score' exists already.*output_score_column_name"):
        apply(LangId(model_url=LID_176), table)
    found = apply(LangId(model_url=LID_176, output_score_column_name="lang_score"), table)
    assert found.rows["score"].to_pylist() == [4.5]


def test_labels_become_bcp_47_tags():
    labels = ["eng_Latn", "kor_Hang", "yue_Hant", "de", "not a language"]
    assert list(map(_language_tag, labels)) == ["en", "ko-Hang", "yue-Hant", "de", "not a language"]


def test_a_model_is_found_in_a_folder(tmp_path):
    shutil.copy(LID_176, tmp_path / "model.bin")
    assert LangId(model_url=str(tmp_path)).state() == LangId(model_url=LID_176).state()
    (tmp_path / "model.bin").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UsageError, match="is not a fastText model"):
        LangId(model_url=str(tmp_path)).state()


def test_the_default_model_is_taken_from_the_hubs_cache(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--julien-c--fasttext-language-id", "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    shutil.copy(LID_176, repository / "snapshots" / commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert apply(LangId(), {"contents": [TEXTS["de"]]}).rows["lang"].to_pylist() == ["de"]


def test_data_prep_kits_case_agrees_on_prose():
    options, [(given, expected)], _ = recorded("lang_id", "upstream", "lang_id_")
    found = apply(LangId(**options | {"model_url": LID_176}), given).rows
    assert found.schema.names[:2] + found.schema.names[-2:] == expected.schema.names
    # It was recorded with another model, and on the short rows, which are file names, each model guesses.
    prose = [len(text) > 200 for text in given["text"].to_pylist()]
    assert sum(prose) == 14
    assert found["ft_lang"].filter(prose).to_pylist() == expected["ft_lang"].filter(prose).to_pylist()


def test_with_the_same_model_ordinary_case_agrees_with_data_prep_kit():
    options, [(given, _)], _ = recorded("lang_id", "upstream", "lang_id_")
    theirs = json.loads(Path(__file__).with_name("lang_id_with_lid_176.json").read_text())
    options |= {"model_url": LID_176}
    ordinary = [sum(map(str.isupper, text)) <= 1 + len(text) / 10 for text in given["text"].to_pylist()]
    assert sum(ordinary) > 150
    theirs = pa.table({name: theirs[name] for name in ("ft_lang", "ft_score")}).filter(ordinary)
    assert apply(LangId(**options), given).rows["ft_lang"].filter(ordinary) == theirs["ft_lang"]
    whole_texts = apply(LangId(**options, max_characters=None), given).rows.filter(ordinary)
    assert whole_texts.select(theirs.schema.names) == theirs


def test_the_labels_of_data_prep_kits_model_become_the_tags_that_it_recorded():
    _, [(_, expected)], _ = recorded("lang_id", "upstream", "lang_id_")
    latin = "ast cat ces dan deu eng epo eus fra hun ita lit lmo ltz nld oci pol roh ron spa swe tur vec vie"
    labels = [*(f"{language}_Latn" for language in latin.split()), "azb_Arab", "kor_Hang", "yue_Hant"]
    assert set(map(_language_tag, labels)) == set(expected["ft_lang"].to_pylist())
