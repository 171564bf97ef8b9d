"""Repositories that are folders, wheels and sdists."""

import shutil
from pathlib import Path

import pytest

from tests.pipeline_kit import build, dataset, ledger, rows, write_zip
from tests.transforms.ingest.archives_kit import read, tarred, zipped
from tests.transforms.ingest.repositories_kit import bare, checkout, commit, git, plain
from transforms.errors import UsageError
from transforms.ingest.code2parquet import Code2Parquet

RECIPE = {"steps": ["code2parquet"]}
FILES = {
    "LICENSE": "Use it.\n",
    "README.md": "# Lantern\n",
    "src/app.py": "print(1)\n",
    "src/é.py": "é = 2\n",
}


@pytest.fixture
def repos(tmp_path):
    return tmp_path / "repos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def texts(output, source):
    found = rows(output, "code2parquet").to_pylist()
    return {row["repo_path"]: row["contents"] for row in found if row["dpk_source"] == source}


def skipped(output):
    return {row["title"]: row["reason"] for row in ledger(output, "code2parquet").to_pylist()}


def test_every_kind_is_one_input_with_the_same_files(repos, out):
    plain(repos / "org/plain", FILES)
    bare(repos / "bare.git", checkout(repos / "checkout", FILES))
    write_zip(repos / "zip.zip", {f"zip-main/{name}": text for name, text in FILES.items()})
    sdist = [(f"sdist-1.0/{name}", text.encode()) for name, text in FILES.items()]
    (repos / "sdist-1.0.tar.gz").write_bytes(tarred(sdist, "w:gz"))
    write_zip(repos / "wheel-1.0-py3-none-any.whl", FILES)
    assert not build(RECIPE, repos, out).errors
    apps = [row for row in rows(out, "code2parquet").to_pylist() if row["repo_path"] == "src/app.py"]
    assert [(row["dpk_source"], row["repo_name"], row["title"], row["date_acquired"]) for row in apps] == [
        ("bare.git", "bare", "bare/src/app.py", "2024-02-29T13:05:08"),
        ("checkout", "checkout", "checkout/src/app.py", None),
        ("org/plain", "org/plain", "plain/src/app.py", None),
        ("sdist-1.0.tar.gz", "sdist-1.0", "sdist-1.0/src/app.py", "2024-02-29T13:05:08"),
        ("wheel-1.0-py3-none-any.whl", "wheel-1.0-py3-none-any", "src/app.py", "2024-01-01T00:00:00"),
        ("zip.zip", "zip", "zip-main/src/app.py", "2024-01-01T00:00:00"),
    ]
    assert all(texts(out, row["dpk_source"]) == FILES for row in apps)


@pytest.mark.parametrize(("pack", "path"), [(zipped, "a.zip"), (tarred, "a.tar")])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["./r/a.py", "r/b/c.py", "__MACOSX/r/._a.py"], ["a.py", "b/c.py", "__MACOSX/r/._a.py"]),
        (["r/a.py", "s/a.py"], ["r/a.py", "s/a.py"]),
        (["r/a.py", "b.py"], ["r/a.py", "b.py"]),
    ],
)
def test_only_a_folder_that_holds_everything_is_the_top(pack, path, names, expected):
    found, _ = read(pack([(name, b"text") for name in names]), path)
    assert [row["repo_path"] for row in found] == expected


@pytest.mark.parametrize(
    ("paths", "inputs"),
    [
        ("README.md a/x.py b/src/y.c b/doc/z.md", "a b"),
        ("o/a/README.md o/a/x.c o/b/go.mod o/README.md p/c/LICENSE p/c/x.c", "o/a o/b p/c"),
        ("a/README.md a/web/package.json a/tools/x.py", "a"),
        ("a/app.py a/tests/fixture.zip b/setup.py b/dist/b.whl b/data.zip", "a b"),
        ("a/.git/HEAD a/x.py a/sub/.git a/sub/y.py b.git/HEAD c/HEAD c/config c/objects/1/2", "a b.git c"),
        ("org/.github/.git/HEAD org/a/.git/HEAD", "org/.github org/a"),
        ("book/one.md book/two.md", "book"),
        # Collections that look like projects.
        (".git/HEAD LICENSE README.md a.zip org/b.zip", "a.zip org/b.zip"),
        ("LICENSE a/.git/HEAD a/x.py b/.git/HEAD", "a b"),
        ("hub/.git/HEAD hub/README.md hub/a.zip .cache/b.zip", ".cache/b.zip hub/a.zip"),
        ("lib/LICENSE lib/x.c tests/setup.py", "lib tests"),
        # One repository.
        (".git/HEAD .git/index a/setup.py b/setup.py", "."),
        (".git/HEAD sample.zip src/x.c src/y.c", "."),
        ("HEAD config objects/1/2", "."),
        ("LICENSE web/package.json api/pyproject.toml", "."),
        ("pyproject.toml a/x.py a/y.py tests/fixture.zip", "."),
        ("main.py helpers/x.py", "."),
        ("README.md src/x.c tests/y.c", "."),
    ],
)
def test_which_folders_are_repositories(paths, inputs):
    choice = Code2Parquet().choose(sorted(paths.split()))
    assert sorted([*choice.inputs, *(folder or "." for folder in choice.folders)]) == inputs.split()
    assert not choice.unread


def test_a_file_in_no_repository_names_the_option_that_settles_it():
    paths = ["a/setup.py", "b/setup.py", "run.py"]
    assert "repo_depth=0" in Code2Parquet().choose(paths).unread["run.py"]
    assert Code2Parquet(repo_depth=0).choose(paths).folders == [""]
    assert Code2Parquet(repo_depth=2).choose(["org/a/x.py", "org/b/x.py"]).folders == ["org/a", "org/b"]


@pytest.mark.parametrize("make", [plain, checkout])
def test_one_repository_gives_the_same_rows_alone_and_by_pattern(make, repos, tmp_path):
    make(repos / "lantern", FILES)
    build(RECIPE, repos, tmp_path / "all")
    plain(repos / "other", FILES)
    for number, location in enumerate([repos / "lantern", f"{repos}/lantern/", repos / "lant*"]):
        build(RECIPE, location, tmp_path / str(number))
        assert dataset(tmp_path / str(number)) == dataset(tmp_path / "all")
    with pytest.raises(UsageError, match="only some of its files"):
        build(RECIPE, repos / "**/*.py", tmp_path / "some")


@pytest.mark.parametrize("variant", ["usual", "index 4", "sha256", "worktree"])
def test_a_checkout_gives_its_tracked_files_as_they_are_now(variant, repos, out, tmp_path):
    init = ["--object-format=sha256"] * (variant == "sha256")
    if variant == "worktree":
        git(checkout(tmp_path / "origin", FILES), "worktree", "add", folder := repos / "lantern")
    else:
        folder = checkout(repos / "lantern", FILES, *init)
    if variant == "index 4":
        git(folder, "update-index", "--index-version", 4)
    plain(folder, {".env": "KEY=1", "new.py": "new", "src/app.py": "edited"})
    (folder / "README.md").unlink()
    assert not build(RECIPE, repos, out).errors
    assert texts(out, "lantern") == {"LICENSE": "Use it.\n", "src/app.py": "edited", "src/é.py": "é = 2\n"}
    assert skipped(out) == {"lantern/README.md": "missing"}
    git(folder, "add", "new.py")
    build(RECIPE, repos, out)
    assert "new.py" in texts(out, "lantern")


def test_only_a_change_to_its_members_redoes_a_repository(repos, out):
    folder = checkout(repos / "lantern", FILES)
    plain(repos / "other", FILES)
    build(RECIPE, repos, out)
    plain(folder, {"build/junk.py": "untracked"})
    git(folder, "gc")
    moved = repos.rename(repos.with_name("moved"))
    assert build(RECIPE, moved, out)["code2parquet"].shards_computed == 0
    plain(moved / "lantern", {"src/app.py": "print(2)\n"})
    assert build(RECIPE, moved, out)["code2parquet"].shards_computed == 1
    assert texts(out, "lantern")["src/app.py"] == "print(2)\n"


def test_links_and_submodules_are_not_followed_but_a_link_to_a_repository_is(repos, out, tmp_path):
    private = plain(tmp_path / "private", {"key.py": "secret"})
    for folder in plain(repos / "plain", FILES), checkout(tmp_path / "elsewhere", FILES):
        for name, target in {"file.py": private / "key.py", "folder": private, "dead": "nowhere"}.items():
            (folder / name).symlink_to(target)
    checkout(folder / "sub", {"inner.py": "pass"})
    bare(repos / "bare.git", commit(folder))
    (repos / "linked").symlink_to(folder)
    (repos / "loop").symlink_to(repos)
    assert not build(RECIPE, repos, out).errors
    names = {"plain": "plain", "linked": "linked", "bare": "bare.git"}
    links = {f"{top}/{name}": "link" for top in names for name in ("file.py", "folder", "dead")}
    assert skipped(out) == links | {"linked/sub": "submodule", "bare/sub": "submodule"}
    assert all(texts(out, source) == FILES for source in names.values())


def test_no_command_of_a_repository_is_run(repos, out, tmp_path):
    folder, trace = checkout(repos / "lantern", FILES | {".gitattributes": "* filter=x\n"}), tmp_path / "ran"
    for place in folder / ".git", bare(repos / "bare.git", folder):
        for key in "core.fsmonitor", "filter.x.smudge", "filter.x.clean":
            git(tmp_path, "config", "-f", place / "config", key, f"touch {trace}")
    assert not build(RECIPE, repos, out).errors
    assert not trace.exists()


def cut(path):
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:-40])


def flip(path):
    path.chmod(0o644)
    data = bytearray(path.read_bytes())
    data[-30] ^= 0xFF
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("source", "damage"),
    [
        ("checkout", lambda folder: cut(folder / ".git/index")),
        ("checkout", lambda folder: (folder / ".git/index").unlink()),
        ("checkout", lambda folder: git(folder, "update-index", "--split-index")),
        (
            "checkout",
            lambda folder: (shutil.rmtree(folder / ".git"), plain(folder, {".git": "gitdir: gone"})),
        ),
        ("bare.git", lambda folder: cut(next(folder.glob("objects/pack/*.pack")))),
        ("bare.git", lambda folder: flip(next(folder.glob("objects/pack/*.pack")))),
        ("bare.git", lambda folder: shutil.rmtree(folder / "objects")),
        ("bare.git", lambda folder: (folder / "HEAD").unlink()),
        ("bare.git", lambda folder: (folder / "HEAD").write_text("ref: refs/heads/other\n")),
        ("a-1-py3-none-any.whl", cut),
    ],
)
def test_a_damaged_repository_is_named_and_costs_only_itself(source, damage, repos, out, tmp_path):
    bare(repos / "bare.git", checkout(repos / "checkout", FILES))
    write_zip(repos / "a-1-py3-none-any.whl", FILES)
    shutil.copytree(repos, tmp_path / "whole")
    damage(repos / source)
    (error,) = build(RECIPE, repos, out).errors
    assert error.source == source
    assert str(tmp_path) not in error.message
    assert len(rows(out, "code2parquet")) == 2 * len(FILES)
    shutil.rmtree(repos)
    (tmp_path / "whole").rename(repos)
    assert not build(RECIPE, repos, out).errors


def test_a_large_folder_is_split_and_gives_the_same_rows(repos, out, tmp_path):
    checkout(repos / "lantern", {f"{number}.py": "x" * 100 * number for number in range(12)})
    assert build(RECIPE, repos, out, shard_size=2000)["code2parquet"].shards_computed == 4
    build(RECIPE, repos, tmp_path / "whole")
    assert dataset(out) == dataset(tmp_path / "whole")


def test_folders_on_s3_give_the_same_rows(bucket, repos, out, tmp_path):
    bare(repos / "bare.git", checkout(repos / "checkout", FILES))
    plain(repos, {"checkout/.env": "KEY=1", "plain/a.py": "pass"})
    for path in filter(Path.is_file, repos.rglob("*")):
        bucket.put(str(path.relative_to(tmp_path)), path.read_bytes())
    assert not build(RECIPE, f"{bucket.url}/repos", out).errors
    build(RECIPE, repos, tmp_path / "local")
    assert dataset(out) == dataset(tmp_path / "local")
