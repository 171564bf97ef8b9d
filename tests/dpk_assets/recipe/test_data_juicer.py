"""Data-Juicer's YAML, from its top-level keys to the exported files."""

import json

import pyarrow.parquet as pq
import pytest
import yaml

from dpk_assets.recipe.data_juicer import is_data_juicer, translate
from dpk_assets.recipe.loading import load_recipe
from tests.data_juicer_kit import read_lines, write_lines
from tests.pipeline_kit import build, dpk, ledger
from transforms.errors import UsageError

STATS = "__dj__stats__"
ROWS = [
    {"id": 0, "text": "the first，of them"},
    {"id": 1, "text": "short"},
    {"id": 2, "text": None},
    {"id": 3, "text": "the first,of them"},
    {"id": 4, "text": "最后 \u2028 and the last"},
]
PROCESS = [{"punctuation_normalization_mapper": None}, {"text_length_filter": {}}, "document_deduplicator"]
KEPT = [{"id": 0, "text": "the first,of them"}, ROWS[4]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "in.jsonl", ROWS)
    return tmp_path


def recipe(**keys):
    return {"dataset_path": "in.jsonl", "export_path": "out/kept.jsonl", "process": PROCESS} | keys


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.slow
def test_the_command_runs_a_recipe_as_it_is(folder):
    (folder / "theirs.yaml").write_text(yaml.safe_dump(recipe(np=64, use_cache=False, project_name="a b")))
    result = dpk("run", "theirs.yaml")
    assert result.returncode == 0, result.stderr
    assert names(folder / "out") == ["kept.jsonl", "kept.jsonl.dpk", "kept_stats.jsonl"]
    assert read_lines(folder / "out/kept.jsonl") == KEPT
    assert "最后" in (folder / "out/kept.jsonl").read_text("utf-8")
    assert read_lines(folder / "out/kept_stats.jsonl") == [{STATS: {"text_len": 17}}] * 2
    steps = "documents", "text_length_filter", "document_deduplicator"
    removed = [
        ledger(folder / "out/kept.jsonl.dpk", step).select(["dpk_position", "reason"]) for step in steps
    ]
    assert [tuple(row.values()) for table in removed for row in table.to_pylist()] == [
        (2, "missing_value"),
        (1, "below_minimum"),
        (3, "duplicate"),
    ]


def test_with_an_output_folder_everything_lands_there(folder):
    write_lines(folder / "other.jsonl", ROWS[4:])
    build(recipe(open_tracer=True, work_dir="work"), "other.jsonl", "assets")
    assert names(folder) == ["assets", "in.jsonl", "other.jsonl"]
    assert read_lines(folder / "assets/export/data_juicer_export/kept.jsonl") == ROWS[4:]


def test_relative_paths(folder):
    beside = write_lines(folder / "recipes/beside.jsonl", ROWS)
    write_lines(folder / "recipes/in.jsonl", ROWS)
    found = translate(recipe(), beside.parent, output_given=False)
    assert (found["input"], found["output"]) == (f"{folder}/in.jsonl", f"{folder}/out/kept.jsonl.dpk")
    assert translate(recipe(dataset_path="beside.jsonl"), beside.parent, output_given=True)["input"] == str(
        beside
    )


def test_a_ray_recipe_may_export_to_a_folder(folder):
    build(recipe(executor_type="ray", export_path="out", export_type="parquet"), runtime="python")
    assert pq.read_table(folder / "out/result.parquet").to_pylist() == KEPT


def test_formats_hold_the_same_rows(folder):
    build(recipe(export_path="out/kept.json", keep_stats_in_res_ds=True, keep_hashes_in_res_ds=True))
    build(recipe(export_path="out/kept.parquet", keep_stats_in_res_ds=True, keep_hashes_in_res_ds=True))
    rows = json.loads((folder / "out/kept.json").read_bytes())
    assert rows == pq.read_table(folder / "out/kept.parquet").to_pylist()
    assert [row.keys() for row in rows] == [{"id", "text", STATS, "__dj__hash"}] * 2


@pytest.mark.parametrize(("suffix", "content"), [("jsonl", b""), ("json", b"[]\n")])
@pytest.mark.parametrize("size", [0, 100])
def test_nothing_kept_is_an_empty_file(folder, suffix, content, size):
    process = [{"text_length_filter": {"min_len": "1e5"}}, "document_simhash_deduplicator"]
    build(recipe(export_path=f"out/kept.{suffix}", export_shard_size=size, process=process))
    assert (folder / f"out/kept{'-00-of-01' if size else ''}.{suffix}").read_bytes() == content


def test_shards_keep_input_order_whatever_the_shard_size(folder):
    rows = [{"text": f"document number {number:04}"} for number in range(100)]
    for name, part in {"a": rows[:70], "b/c": rows[70:71], "d": rows[71:]}.items():
        write_lines(folder / f"data/{name}.jsonl", part)
    for shard_size in 300, 10**6:
        build(recipe(dataset_path="data", export_shard_size=1000), shard_size=shard_size)
        files = sorted((folder / "out").glob("kept-*"))
        assert [(path.name, len(read_lines(path))) for path in files] == [
            ("kept-00-of-03.jsonl", 34),
            ("kept-01-of-03.jsonl", 33),
            ("kept-02-of-03.jsonl", 33),
        ]
        assert [row for path in files for row in read_lines(path)] == rows
        assert len(read_lines(folder / "out/kept_stats.jsonl")) == 100
    build(recipe(dataset_path="data"))
    assert names(folder / "out") == ["kept.jsonl", "kept.jsonl.dpk", "kept_stats.jsonl"]


def test_an_input_column_named_like_a_statistic_is_exported_unchanged(folder):
    rows = [{"text_len": f"own {at}", "text": "x" * (at % 20), STATS: {"old": at}} for at in range(200)]
    write_lines(folder / "in.jsonl", rows)
    build(recipe(process=["text_length_filter"], keep_stats_in_res_ds=True), shard_size=3000)
    expected = [
        row | {STATS: row[STATS] | {"text_len": len(row["text"])}} for row in rows if len(row["text"]) > 9
    ]
    assert [[*row.items()] for row in read_lines(folder / "out/kept.jsonl")] == [
        [*row.items()] for row in expected
    ]


def test_a_trace_shows_only_the_statistics_measured_so_far(folder):
    write_lines(folder / "in.jsonl", [{"text": "short", "num_words": "own"}])
    build(recipe(process=["text_length_filter", "words_num_filter"], open_tracer=True, work_dir="work"))
    assert read_lines(folder / "work/trace/sample_trace-text_length_filter.jsonl") == [
        {"text": "short", "num_words": "own", STATS: {"text_len": 5}}
    ]


def test_text_keys_suffixes_and_an_operators_own_key(folder):
    rows = [{"q": "a，", "a": "b，"}, {"q": "c", "a": None}]
    write_lines(folder / "data/in.jsonl", rows)
    (folder / "data/notes.txt").write_text("not read")
    process = [{"punctuation_normalization_mapper": {"text_key": "a", "num_proc": 3, "mem_required": 0.5}}]
    build(
        recipe(dataset_path="data", text_keys=["q", "a"], suffixes="jsonl", add_suffix=True, process=process)
    )
    assert read_lines(folder / "out/kept.jsonl") == [{"q": "a，", "a": "b,", "__dj__suffix__": ".jsonl"}]
    assert not (folder / "out/kept_stats.jsonl").exists()


def test_a_repeated_filter_measures_again(folder):
    write_lines(folder / "in.jsonl", [{"text": "abcabcabd"}, {"text": "abcdefghi"}])
    build(
        recipe(process=[{"character_repetition_filter": {"rep_len": n, "max_ratio": 0.3}} for n in (10, 2)])
    )
    assert read_lines(folder / "out/kept.jsonl") == [{"text": "abcdefghi"}]


def test_tracer(folder):
    build(recipe(open_tracer=True, work_dir="work", trace_keys=["id"]))
    traces = {path.name: read_lines(path) for path in (folder / "work/trace").iterdir()}
    assert traces == {
        "sample_trace-punctuation_normalization_mapper.jsonl": [
            {"id": 0, "original_text": ROWS[0]["text"], "processed_text": ROWS[3]["text"]}
        ],
        "sample_trace-text_length_filter.jsonl": [ROWS[1] | {STATS: {"text_len": 5}}],
        "duplicate-document_deduplicator.jsonl": [
            {"dup1": KEPT[0] | {STATS: {"text_len": 17}}, "dup2": ROWS[3] | {STATS: {"text_len": 17}}}
        ],
    }


def test_tracer_limits(folder):
    write_lines(folder / "in.jsonl", [{"text": f"{number}，"} for number in range(50)])
    build(recipe(open_tracer=True, trace_num=3, op_list_to_trace=["text_length_filter"]), shard_size=100)
    (trace,) = (folder / "out/kept.jsonl.dpk/export/data_juicer_trace").iterdir()
    assert [row["text"] for row in read_lines(trace)] == ["0,", "1,", "2,"]


def test_stats_export_path_has_the_removed_rows_too(folder):
    build(recipe(process=[{"text_length_filter": {"stats_export_path": "all.jsonl"}}]))
    assert [(row["id"], row[STATS]["text_len"]) for row in read_lines(folder / "all.jsonl")] == [
        (0, 17),
        (1, 5),
        (3, 17),
        (4, 17),
    ]
    assert [row["id"] for row in read_lines(folder / "out/kept.jsonl")] == [0, 3, 4]


def test_a_null_maximum_is_no_limit_and_our_own_steps_may_stand_among_the_operators(folder):
    write_lines(folder / "in.jsonl", [{"text": "?!"}])
    build(recipe(process=[{"special_characters_filter": {"max_ratio": None}}, {"sample": {"fraction": 1}}]))
    assert read_lines(folder / "out/kept.jsonl") == [{"text": "?!"}]


def test_defaults_for_the_call(folder):
    def defaults(**keys):
        return load_recipe(recipe(**keys)).defaults

    source = {"input": f"{folder}/in.jsonl"}
    assert defaults(np=1, checkpoint={"enabled": True}) == source | {"workers": 1}
    assert defaults(executor_type="ray") == source | {"runtime": "ray", "address": "auto"}
    assert defaults(dataset_path=None, dataset={"configs": [{"type": "local", "path": "in.jsonl"}]}) == source
    assert defaults(generated_dataset_config={"type": "JsonFormatter", "dataset_path": "in.jsonl"}) == source
    assert is_data_juicer(recipe())
    assert not is_data_juicer({"steps": ["documents"]})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {
                "process": [
                    "random_selector",
                    {"fix_unicode_mapper": {"form": None}},
                    "video_nsfw_filter",
                ]
            },
            "3 things.*\n.*_selector'. The nearest is 'sample'.*\n.*no option 'form'.*\n.*video_nsfw",
        ),
        ({"process": [{"text_chunk_mapper": {"tokenizer": "gpt-4o"}}]}, "'doc_chunk' splits by tokens"),
        ({"process": [{"remove_comments_mapper": {"doc_type": "md"}}]}, "only the comments of 'tex'"),
        ({"process": [{"split": {"test": 0.5}}]}, "held-out documents among those to train on"),
        ({"process": ["text_lenght_filter"]}, "Did you mean 'text_length_filter'"),
        ({"process": [{"text_length_filter": None, "min_len": 1}]}, "options indented"),
        ({"process": [{"text_length_filter": {"min_length": 1}}]}, "Did you mean 'min_len'"),
        ({"process": [{"special_characters_filter": {"min_ratio": 0.3}}]}, "0.3, is above its maximum, 0.25"),
        ({"process": [{"clean_email_mapper": {"pattern": "("}}]}, "not a regular expression"),
        ({"process": [{"clean_email_mapper": {"repl": "\\2"}}]}, "does not fit the pattern"),
        ({"process": [{"flagged_words_filter": {"flagged_words_dir": "."}}]}, "there is no word list"),
        ({"text_key": "text"}, "Did you mean 'text_keys'"),
        ({"text_keys": "body"}, "'body'"),
        ({"export_path": "out/kept.csv"}, "must end in .jsonl"),
        ({"export_path": "in.jsonl"}, "would overwrite or join the input"),
        ({"dataset_path": "."}, "would overwrite or join the input"),
        (
            {"dataset_path": None, "dataset": {"configs": [{"type": "remote", "path": "a/b"}]}},
            "Name the input",
        ),
        ({"export_aws_credentials": {"endpoint_url": "http://127.0.0.1:9"}}, "AWS_ variables"),
        ({"encrypt_before_export": True}, "'encrypt_before_export' is not supported"),
        (
            {"dataset_path": None, "dataset": {"max_sample_num": 5, "configs": [{"path": "in.jsonl"}]}},
            "Sampling",
        ),
    ],
)
def test_refusals_come_before_any_work(folder, keys, message):
    with pytest.raises(UsageError, match=message):
        build(recipe(**keys))
    assert not [*folder.rglob("*.parquet")]


@pytest.mark.parametrize(
    "keys",
    [
        {"suffixes": [".py", ".tex"], "process": []},
        {"process": [{"suffix_filter": {"suffixes": [".py", ".tex"]}}]},
    ],
)
def test_source_files_are_documents_where_a_recipe_names_their_suffixes(folder, keys):
    (folder / "code").mkdir()
    for name in "a.py", "b.c", "c.tex":
        (folder / "code" / name).write_text(f"the file {name}")
    build(recipe(dataset_path="code", **keys))
    assert [row["text"] for row in read_lines(folder / "out/kept.jsonl")] == [
        "the file a.py",
        "the file c.tex",
    ]


def test_operators_for_ray_run_anywhere_under_their_own_names(folder):
    process = [
        {"ray_document_deduplicator": {"backend": "ray_actor"}},
        {"ray_bts_minhash_deduplicator": {"union_find_parallel_num": 2, "ignore_pattern": r"\p{P}"}},
        {"suffix_filter": {"suffixes": ".jsonl"}},
    ]
    summary = build(recipe(process=process, export_path="out", open_tracer=True))
    assert [step.name for step in summary.steps[1:4]] == [name for entry in process for name in entry]
    assert [row["id"] for row in read_lines(folder / "out/result.jsonl")] == [0, 1, 4]


@pytest.mark.parametrize(
    ("options", "chunks"),
    [
        ({}, ["ab", "cd", "efghijkl"]),
        ({"max_len": 7, "overlap_len": 2}, ["ab", "cd", "efghijk", "jkl"]),
        ({"max_len": 10, "overlap_len": 4, "split_pattern": None}, ["ab\n\ncd\n\nef", "\n\nefghijkl"]),
    ],
)
def test_chunks_are_exported_with_their_documents_columns(folder, options, chunks):
    write_lines(folder / "in.jsonl", [{"text_len": "own", "text": "ab\n\ncd\n\nefghijkl"}, {"text": " "}])
    process = ["fix_unicode_mapper", {"text_chunk_mapper": options}, {"text_length_filter": {"min_len": 1}}]
    build(recipe(process=process, open_tracer=True))
    assert read_lines(folder / "out/kept.jsonl") == [{"text_len": "own", "text": text} for text in chunks]


def test_frequent_lines_go_from_every_document_once_an_update_makes_them_frequent(folder):
    def texts():
        process = [{"document_line_deduplicator": {"frequency_threshold": 2, "lowercase": True}}]
        build(recipe(dataset_path="data", process=process), shard_size=50)
        return [row["text"] for row in read_lines(folder / "out/kept.jsonl")]

    first = ["Menu\r\n# Top\nOne\nMenu\nOne\nOne", "# Top\n menu\nTwo"]
    write_lines(folder / "data/a.jsonl", [{"text": text} for text in first])
    assert texts() == first
    write_lines(folder / "data/b.jsonl", [{"text": "MENU\n"}, {"text": "# Top"}])
    assert texts() == ["# Top\nOne\nOne\nOne", "# Top\nTwo", "# Top"]
    assert ledger(folder / "out/kept.jsonl.dpk", "document_line_deduplicator")["reason"].to_pylist() == [
        "emptied"
    ]
