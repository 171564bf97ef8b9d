"""Whatever happens to repositories and their licences, an update gives what a fresh build would."""

import random
import shutil

import pytest

from tests.pipeline_kit import build, dataset, write_zip
from tests.transforms.code.license_kit import APACHE_NOTICE, GPL_NOTICE, MIT, TEXTS, commented

NAMES = ["a", "acme/b", "acme/c", "z"]
LICENSES = [MIT, MIT.replace("Acme", "Otter"), TEXTS["Sleepycat"], "Be kind.", ""]


def repository(draw):
    files = {}
    for path in draw.sample(["a.py", "b.py", "lib/c.py", "lib/d.py", "vendor/e.py"], 4):
        header = commented(draw.choice(["", "", APACHE_NOTICE, GPL_NOTICE]))
        start = draw.choice([0, 0, 2, 100])
        files[path] = header + "".join(f"name{n} = call(other{n})\n" for n in range(start, start + 30))
    files[".gitattributes"] = draw.choice(["", "lib/** linguist-generated", "vendor/** -linguist-vendored"])
    return files | {"LICENSE": draw.choice(LICENSES), "lib/LICENSE": draw.choice(["", *LICENSES])}


def contents(output):
    return dataset(output), {path.name: path.read_text() for path in output.glob("export/attribution/*")}


@pytest.mark.parametrize("seed", range(2))
def test_an_update_equals_a_fresh_build(tmp_path, seed):
    draw, data = random.Random(seed), tmp_path / "in"
    repositories = {name: repository(draw) for name in NAMES[:3]}
    options = {}
    for change in ["none", *draw.sample(["licence", "licence", "withdraw", "add", "opt out"], 5)]:
        name = draw.choice(sorted(repositories))
        if change == "licence":
            repositories[name]["LICENSE"] = draw.choice(
                [x for x in LICENSES if x != repositories[name]["LICENSE"]]
            )
        elif change == "withdraw":
            del repositories[name]
            (data / f"{name}.zip").unlink()
        elif change == "add":
            repositories["z"] = repository(draw)
        elif change == "opt out":
            options["license_select.opt_out"] = [name]
        for name, files in repositories.items():
            write_zip(data / f"{name}.zip", files)
        updated = build("code", data, tmp_path / "out", until="attribution", options=options, shard_size=3000)
        fresh = build("code", data, tmp_path / "fresh", until="attribution", options=options)
        assert contents(tmp_path / "out") == contents(tmp_path / "fresh")
        assert sorted(updated["license_select"].stats.get("notes", [])) == sorted(
            fresh["license_select"].stats.get("notes", [])
        )
        shutil.rmtree(tmp_path / "fresh")
