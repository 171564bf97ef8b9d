"""Whatever happened to the pages, the lists and the benchmarks, a run leaves what a fresh build would."""

import random
import shutil

import pytest

from tests.pipeline_kit import build, dataset
from tests.transforms.screening.screening_kit import github_token, write_records

TASKS = [f"Question {n}: how many rolls did the baker sell, says jo@corp.io?" for n in range(3)]
SITES = ["a.org", "b.org", "c.b.org"]
TEXTS = [*TASKS, github_token(), 'token = "abc123def"', "abc123def", "host 5.6.7.8", "5.6.7.8", "plain"]


@pytest.mark.parametrize("seed", range(3))
def test_an_updated_output_equals_a_fresh_build(tmp_path, seed):
    draw, inputs = random.Random(seed), tmp_path / "in"
    options = {"entities": ["KEY"], "against": [], "domains": [], "shard_size": 10_000}

    def write_pages():
        pages = (
            {"contents": " ".join(draw.sample(TEXTS, 2)), "url": f"http://{draw.choice(SITES)}/"}
            for _ in range(6)
        )
        write_records(inputs / f"{draw.choice('abc')}.jsonl", pages)

    def withdraw():
        for path in sorted(inputs.iterdir())[1:2]:
            path.unlink()

    def write_benchmark():
        path = write_records(tmp_path / f"{draw.choice('xy')}.jsonl", [{"q": draw.choice(TASKS)}])
        options["against"] = draw.choice([path, path, []])

    def write_list():
        (tmp_path / "sites.txt").write_text(draw.choice(SITES))
        options["domains"] = str(tmp_path / "sites.txt")

    def change_options():
        options["entities"] = draw.sample(["KEY", "EMAIL_ADDRESS", "IP_ADDRESS"], 2)
        options["shard_size"] = draw.choice([200, 10_000])

    changes = [write_pages, withdraw, *[write_benchmark, write_list] * 2, change_options]
    for change in [write_pages, *draw.sample(changes, len(changes))]:
        change()
        steps = {"url_filter": "domains", "pii_redactor": "entities", "decontaminate": "against"}
        recipe = {"steps": ["documents", *({step: {name: options[name]}} for step, name in steps.items())]}
        build(recipe, inputs, tmp_path / "out", shard_size=options["shard_size"])
        build(recipe, inputs, tmp_path / "fresh")
        assert dataset(tmp_path / "out") == dataset(tmp_path / "fresh")
        shutil.rmtree(tmp_path / "fresh")
