"""What Data Prep Kit has and we lack stops a recipe as it is loaded."""

import re

import pytest

from dpk_assets.recipe.loading import load_recipe
from transforms import lacking, registry
from transforms.errors import UsageError


@pytest.mark.parametrize("name", lacking.TRANSFORMS)
def test_a_lacking_transform_is_refused_by_name(name):
    assert name not in registry.built_in()
    for recipe in (name, {"steps": ["documents", name]}):
        with pytest.raises(
            UsageError, match=re.escape(f"'{name}' is lacking here. {lacking.TRANSFORMS[name]}")
        ):
            load_recipe(recipe)


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        ("header_cleanser", {"n_processes": 5}, "no option 'n_processes' here. `--workers`"),
        ("repo_level_order", {"store_type": "ray"}, "no option 'store_type' here"),
        ("repo_level_order", {"combine_rows": False}, "`combine_rows` cannot be false"),
        ("repo_level_order", {"sorting_enabled": False, "sorting_algo": "SORT_BY_PATH"}, "needs `sorting_e"),
        ("license_select", {"deny_licenses": True}, "`deny_licenses` needs `licenses_file`"),
        ("license_select", {"licenses_file": "a.json", "opt_out": "acme"}, "`opt_out` does not go with"),
        ("pii_redactor", {"score_threshold": 0.6}, "no option 'score_threshold' here"),
        ("text_encoder", {"lanceDB_data_uri": "a.lance"}, "no option 'lanceDB_data_uri' here"),
        ("semantic_dedup", {"against": "."}, "no option 'against' here"),
        ("hap", {"inference_engine": "CPU"}, "no option 'inference_engine' here"),
        ("doc_quality", {"bad_word_filepath": "en"}, "`flagged_words_filter`"),
        ("extreme_tokenized", {"arrow_path": "arrow"}, "name the `tokenizer`"),
        ("folder2parquet", {"fewer_parquets": True}, "`--shard-size`"),
        ("readability", {"score_list": "flesch_ease"}, "Did you mean 'flesch_ease_textstat'"),
        ("rep_removal", {"retain_first_copy": False}, "`retain_first_copy` can only be true"),
        ("rep_removal", {"length_thresh": 30, "min_words": 9}, "not both"),
        ("rep_removal", {"length_thresh": 3}, "'length_thresh': Input should be greater"),
        ("rep_removal", {"rep_removal_length_thresh": 50}, "Did you mean 'length_thresh'"),
    ],
)
def test_a_lacking_option_is_refused_with_the_nearest(step, options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load_recipe(step, {step: options})
