import asyncio
import pickle
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from omegaconf import OmegaConf
from pyarrow.fs import S3FileSystem
from transformers import AutoTokenizer

from dpk_assets.training import BaseTrainDataset, ChatDataset, VerlChatDataset
from tests.s3_kit import running_s3_server
from tests.transforms.chat.chat_kit import BRIEF, MODEL, TOOLS

SIDES = [("train", "1"), ("test", "2")]
WITHDRAWN = "7007007"


class Numbers:
    """A tokenizer for which "11 12" is [11, 12]."""

    pad_token_id, eos_token_id, chat_template = 0, 9, "first"

    def __call__(self, texts, **_):
        return {"input_ids": [list(map(int, text.split())) for text in texts]}

    def get_vocab(self):
        return {"pad": self.pad_token_id}


class Plain(BaseTrainDataset):
    def _build_messages(self, example):
        return [{"role": "user", "content": example[self.prompt_key].strip()}]

    def _apply_chat_template(self, messages):
        if messages[0]["content"] == "refuse":
            raise ValueError("the template refuses")
        return messages[0]["content"]

    def _extract_ground_truth(self, row_dict):
        return "truth"

    def _get_data_source(self, row_dict):
        return "source"


@pytest.fixture(scope="module")
def smol():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture
def write(tmp_path):
    def write(name="data.parquet", **columns):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def load(tmp_path):
    def load(files, cls=Plain, tokenizer=None, max_samples=-1, **config):
        config = OmegaConf.create({"cache_dir": str(tmp_path / "cache"), **config})
        return cls(files, tokenizer or Numbers(), config, processor=None, max_samples=max_samples)

    return load


def ids(dataset):
    return [dataset[position]["raw_prompt_ids"] for position in range(len(dataset))]


def plain(item):
    return {key: value.tolist() if hasattr(value, "tolist") else value for key, value in item.items()}


def test_an_item_is_padded_on_the_left(write, load):
    assert plain(load(write(prompt=["11 12 13"]), max_prompt_length=6)[0]) == {
        "input_ids": [0, 0, 0, 11, 12, 13],
        "attention_mask": [0, 0, 0, 1, 1, 1],
        "position_ids": [0, 0, 0, 0, 1, 2],
        "raw_prompt_ids": [11, 12, 13],
        "index": 0,
        "extra_info": {"prompt": "11 12 13"},
        "reward_model": {"ground_truth": "truth"},
        "data_source": "source",
    }


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("left", [14, 15, 16, 17, 18]),
        ("right", [11, 12, 13, 14, 15]),
        ("middle", [11, 12, 16, 17, 18]),
        ("middle", [18]),
    ],
)
def test_truncation(write, load, mode, expected):
    file, size = write(prompt=["11 12 13 14 15 16 17 18"]), len(expected)
    item = plain(load(file, max_prompt_length=size, truncation=mode, filter_overlong_prompts=False)[0])
    assert item["input_ids"] == item["raw_prompt_ids"] == expected
    assert (item["attention_mask"], item["position_ids"]) == ([1] * size, list(range(size)))


def test_truncation_errors(write, load):
    file = write(prompt=["1 2 3"])
    with pytest.raises(NotImplementedError, match="3 tokens"):
        load(file, max_prompt_length=2, filter_overlong_prompts=False)[0]
    with pytest.raises(ValueError, match="'midle'"):
        load(file, truncation="midle")


def test_a_real_chat_template(write, load, smol):
    file = write(prompt=[BRIEF[1:], BRIEF], answer=["no", "4"])
    dataset = load(file, ChatDataset, smol, max_prompt_length=28, return_raw_chat=True)
    tokens = [1, 9690, 198, 6077, 5453, 30, 2, 198, 1, 4093, 198, 1780, 314, 216, 34, 27, 34, 47, 2, 198]
    tokens += [1, 520, 9531, 198]
    assert tokens == smol.apply_chat_template(BRIEF, add_generation_prompt=True, return_dict=False)
    (item,) = map(plain, dataset)
    assert item["input_ids"] == [2] * 4 + tokens
    assert item["attention_mask"] == [0] * 4 + [1] * 24
    assert item["position_ids"] == [0] * 4 + list(range(24))
    assert (item["raw_prompt"], item["reward_model"], item["index"]) == (BRIEF, {"ground_truth": "4"}, 1)
    assert dataset.rejected == {"too_long": 1}


def test_the_filter_ignores_an_earlier_calls_truncation(write, load, smol):
    smol(["Hi"], truncation=True, padding="max_length", max_length=5)
    dataset = load(write(prompt=[BRIEF[1:], BRIEF]), ChatDataset, smol, max_prompt_length=24)
    assert list(dataset.dataframe["prompt"]) == [BRIEF]


def test_template_options_come_from_the_config(write, load, smol):
    options = {"chat_template": "{{ tools | tojson }}{{ messages[0].content }}", "tools": TOOLS}
    dataset = load(write(prompt=["Hi"]), ChatDataset, smol, apply_chat_template_kwargs=options)
    chat = [{"role": "user", "content": "Hi"}]
    assert ids(dataset) == [smol.apply_chat_template(chat, return_dict=False, **options)]


def test_without_a_pad_token_it_pads_with_eos(write, load):
    dataset = load(write(prompt=["1 9"]), max_prompt_length=3)
    dataset.tokenizer.pad_token_id = None
    assert (dataset[0]["input_ids"].tolist(), dataset[0]["attention_mask"].tolist()) == ([9, 1, 9], [0, 1, 1])
    dataset.tokenizer.eos_token_id = None
    with pytest.raises(ValueError, match="neither"):
        dataset[0]


def test_a_rows_own_fields_are_kept(write, load):
    own = [{"index": 5, "level": 2}, {"index": 6, "level": 2}, None]
    reward = [{"style": "model", "ground_truth": "old"}] * 3
    dataset = load(
        write(prompt=["1"] * 3, index=[0, None, None], level=[1] * 3, extra_info=own, reward_model=reward)
    )
    assert [item["index"] for item in dataset] == [0, 6, 2]
    assert [item["extra_info"]["level"] for item in dataset] == [2, 2, 1]
    assert dataset[0]["reward_model"] == {"style": "model", "ground_truth": "truth"}


@pytest.mark.parametrize("workers", [None, 2])
def test_the_filter_keeps_order_and_counts(write, load, workers, caplog):
    prompts = [prompt for number in range(2000) for prompt in (f"{number} 1", "1 2 3")]
    dataset = load(write(prompt=prompts), max_prompt_length=2, filter_overlong_prompts_workers=workers)
    assert isinstance(dataset.dataframe, datasets.Dataset)
    assert list(dataset.dataframe["prompt"]) == prompts[::2]
    assert dataset.rejected == {"too_long": 2000}
    assert "Left out 2000 of 4000" in caplog.text


@pytest.mark.parametrize(("prompt", "cause"), [("refuse", "the template refuses"), (None, "AttributeError")])
def test_a_hook_that_raises_is_an_error(write, load, prompt, cause):
    with pytest.raises(ValueError, match=f"Row 1 .*{cause}"):
        load(write(prompt=["1", prompt, "2"]))


def test_a_hooks_index_error_does_not_end_a_loop_quietly(write, load):
    class Short(Plain):
        def _extract_ground_truth(self, row_dict):
            return row_dict["prompt"].split()[1]

    with pytest.raises(IndexError):
        list(load(write(prompt=["1 1", "2", "3 3"]), Short))


def test_pictures_are_not_dropped(write, load, smol):
    with pytest.raises(ValueError, match="text only"):
        load(write(prompt=["Hi", "<image>"], images=[None, ["a.png"]]), ChatDataset, smol)


def test_test_rows_stay_out_of_training(write, load, tmp_path):
    infos = [{"split": split} for split in ("train", "validation", None)]
    mixed = write(prompt=["1", "2", "3"], extra_info=infos)
    assert (ids(load(mixed)), ids(load(mixed, split="test"))) == ([[1], [3]], [[2]])
    assert ids(load(write("val.parquet", prompt=["2"], split=["test"]))) == [[2]]
    shards = [write(f"asset/{side}.parquet", prompt=[text], prompt_split=[side]) for side, text in SIDES]
    assert ids(load(shards)) == ids(load(tmp_path / "asset")) == [[1]]
    for side, text in SIDES:
        write(f"theirs/{side}-00000.parquet", prompt=[text])
    with pytest.raises(ValueError, match="both splits"):
        load(tmp_path / "theirs")


def test_nothing_left_is_an_error_with_its_cause(write, load, smol):
    with pytest.raises(ValueError, match="No prompt is left: 1 too_long"):
        load(write(prompt=["1 2"]), max_prompt_length=1)
    with pytest.raises(ValueError, match="the columns are: question"):
        load(write(question=["Hi"]), ChatDataset, smol)
    with pytest.raises(ValueError, match="no rows"):
        load(write(prompt=pa.array([], pa.string())))


def test_max_samples_are_taken_before_filtering(write, load):
    file = write(prompt=["1 2", *map(str, range(1, 50))])
    assert ids(load(file, max_samples=3, max_prompt_length=1)) == [[1], [2]]
    sample = load(file, max_samples=5, shuffle=True, seed=7)
    assert [item["index"] for item in sample] == np.random.default_rng(7).choice(
        50, 5, replace=False
    ).tolist()
    assert ids(load(file, max_samples=5, shuffle=True)) == ids(load(file, max_samples=5, shuffle=True))


def test_files_come_as_listed_and_a_folder_in_corpus_order(write, load, tmp_path):
    first = write("asset/a [1].parquet", prompt=["3", "4"], dpk_source=["a", "é"], dpk_position=[10, 0])
    second = write("asset/b.parquet", prompt=["1", "2"], dpk_source=["Z", "a"], dpk_position=[0, 9])
    pq.write_table(pq.read_table(first).slice(0, 0), tmp_path / "asset/empty.parquet")
    assert ids(load(OmegaConf.create([str(second), str(first)]))) == [[1], [2], [3], [4]]
    assert ids(load([first, second])) == [[3], [4], [1], [2]]
    assert ids(load(tmp_path / "asset")) == [[1], [2], [3], [4]]


def test_the_table_is_mapped_not_loaded(write, load):
    file = write(prompt=["1"] * 100, notes=["x" * 100_000] * 100)
    before = pa.total_allocated_bytes()
    dataset = load(file)
    assert pa.total_allocated_bytes() - before < 100_000
    assert len(pickle.dumps(dataset)) < 100_000


def test_wrong_paths_are_named(load, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"prompt": "1"}')
    with pytest.raises(ValueError, match=r"rows\.jsonl is not a Parquet file"):
        load(tmp_path / "rows.jsonl")
    with pytest.raises(FileNotFoundError, match="no Parquet file"):
        load(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"absent\.parquet"):
        load(tmp_path / "absent.parquet")


def test_a_remote_file_is_fetched_again_only_when_it_changes(write, load, tmp_path):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/data.parquet"
        write(prompt=["1"])
        first = load(url)
        copy = tmp_path / first.data_files[0]
        fetched = copy.stat().st_ino
        assert ids(load(url)) == [[1]]
        assert copy.stat().st_ino == fetched
        assert copy.is_relative_to(tmp_path / "cache")
        assert first.original_data_files == [url]
        write(prompt=["1", "2"])
        assert ids(load(url)) == [[1], [2]]
        server.shutdown()


@pytest.mark.slow
def test_files_and_folders_on_s3(load, tmp_path, monkeypatch):
    (tmp_path / "server").mkdir()
    with running_s3_server(tmp_path / "server") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        store = S3FileSystem(endpoint_override=f"http://127.0.0.1:{server.port}", allow_bucket_creation=True)
        store.create_dir("bucket")

        def put(name, prompt, source):
            table = pa.table({"prompt": [prompt], "dpk_source": [source], "dpk_position": [0]})
            pq.write_table(table, f"bucket/my é/{name}.parquet", filesystem=store)

        put("a", "2", "second")
        assert ids(load("s3://bucket/my é/a.parquet")) == ids(load("s3://bucket/my é")) == [[2]]
        put("b", "1", "first")
        assert ids(load("s3://bucket/my é/")) == [[1], [2]]
        with pytest.raises(FileNotFoundError, match="absent"):
            load("s3://bucket/absent.parquet")


def test_a_pickle_reopens_the_table(write, load, tmp_path):
    dataset = load(write(prompt=["1 1", "2", "3"]), max_prompt_length=1)
    stored = pickle.dumps(dataset)
    assert "dataframe" not in vars(pickle.loads(stored))
    assert ids(pickle.loads(pickle.dumps(pickle.loads(stored)))) == [[2], [3]]
    shutil.rmtree(tmp_path / "cache")
    assert ids(pickle.loads(stored)) == [[2], [3]]


def test_a_pickle_keeps_a_subclasss_changes_to_the_table(write, load, tmp_path):
    dataset = load(write(prompt=["1", "2", "3"]))
    dataset.dataframe = dataset.dataframe.select([2, 0])
    stored = pickle.dumps(dataset)
    assert ids(pickle.loads(stored)) == [[3], [1]]
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(RuntimeError, match="give another"):
        len(pickle.loads(stored))


def test_a_serialized_table_needs_no_files(write, load, tmp_path):
    dataset = load(write(prompt=["1 1", "2"]), max_prompt_length=1)
    dataset.serialize_dataset = True
    stored = pickle.dumps(dataset)
    shutil.rmtree(tmp_path)
    assert ids(pickle.loads(stored)) == [[2]]


def holds_withdrawn(cache):
    tables = [path.read_bytes() for path in cache.rglob("*.arrow")]
    tables += [str(pq.read_table(path).to_pylist()).encode() for path in cache.rglob("*.parquet")]
    return any(WITHDRAWN.encode() in table for table in tables)


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_withdrawn_rows_leave_the_cache_but_not_a_running_trainer(write, load, tmp_path, scheme):
    train, test = (f"{scheme}{write(f'{side}.parquet', prompt=[WITHDRAWN, text])}" for side, text in SIDES)
    untouched = load(write("other.parquet", prompt=["5"]))
    running, _ = load(train), load(test)
    assert holds_withdrawn(tmp_path / "cache")
    write("train.parquet", prompt=["1"])
    (tmp_path / "test.parquet").unlink()
    assert ids(load(train)) == [[1]]
    assert not holds_withdrawn(tmp_path / "cache")
    assert ids(running) == ids(pickle.loads(pickle.dumps(running))) == [[int(WITHDRAWN)], [1]]
    assert "dataframe" not in vars(pickle.loads(pickle.dumps(untouched)))


def test_a_table_stays_while_another_machine_has_it_mapped(write, load, tmp_path):
    first = load(write(prompt=[WITHDRAWN]))
    with FileLock(Path(first.dataframe.cache_files[0]["filename"]).with_name("elsewhere@1.lease")):
        load(write(prompt=["1"]))
        assert holds_withdrawn(tmp_path / "cache")
    load(tmp_path / "data.parquet")
    assert not holds_withdrawn(tmp_path / "cache")


def test_tables_of_the_earlier_layout_go(write, load, tmp_path):
    (tables := tmp_path / "cache/tables").mkdir(parents=True)
    for name in ("0" * 64, "mine"):
        (tables / f"{name}.arrow").touch()
    load(write(prompt=["1"]))
    assert [path.stem for path in tables.iterdir()] == ["mine"]


@pytest.mark.parametrize("changed", ["files", "tokenizer", "chat template", "choice of rows"])
def test_resuming_notices_a_change(write, load, changed):
    dataset = pickle.loads(pickle.dumps(load(write(prompt=["1", "2 2"]))))
    dataset.resume_dataset_state()
    {
        "files": lambda: write(prompt=["3", "2 2"]),
        "tokenizer": lambda: setattr(dataset.tokenizer, "pad_token_id", 1),
        "chat template": lambda: setattr(dataset.tokenizer, "chat_template", "second"),
        "choice of rows": lambda: setattr(dataset, "max_prompt_length", 1),
    }[changed]()
    with pytest.raises(RuntimeError, match=f"checkpoint: {changed}[.]"):
        dataset.resume_dataset_state()
    assert list(dataset.dataframe["prompt"]) == ["1", "2 2"]
    dataset.config.allow_changed_data = True
    dataset.resume_dataset_state()
    assert ids(dataset) == {"files": [[3], [2, 2]], "choice of rows": [[1]]}.get(changed, [[1], [2, 2]])


def test_a_subclass_can_take_verls_item_shape(write, load):
    class ForVerl(Plain, VerlChatDataset):
        pass

    own = {"index": 4, "tools_kwargs": {"add": 1}}
    assert plain(load(write(prompt=["1"], extra_info=[own]), ForVerl)[0]) == {
        "prompt": "1",
        "raw_prompt": [{"role": "user", "content": "1"}],
        "reward_model": {"style": "rule", "ground_truth": "truth"},
        "data_source": "source",
        "extra_info": {"prompt": "1", "extra_info": own, **own},
        "index": 4,
        "tools_kwargs": {"add": 1},
        "interaction_kwargs": {},
        "dummy_tensor": [0],
    }
    assert asyncio.run(ForVerl.process_vision_info([], image_patch_size=14, config={})) == (None, None)
    with pytest.raises(ValueError, match="text only"):
        load(write(prompt=["1"], images=[["a.png"]]), ForVerl)


def test_importing_it_loads_no_part_of_the_engine():
    code = "import sys, dpk_assets.training; print({'dagster', 'resources', 'transforms'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
