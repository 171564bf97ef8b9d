"""Makes repositories on disk, with git itself."""

import os
import subprocess

from tests.transform_kit import program

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    **{f"GIT_{who}_DATE": "2024-02-29T13:05:08Z" for who in ("AUTHOR", "COMMITTER")},
}


def git(folder, *arguments):
    command = [program("git"), "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, env=_ENVIRONMENT, check=True, capture_output=True, text=True).stdout


def plain(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")
    return folder


def checkout(folder, files, *init):
    git(plain(folder, files), "init", "-b", "main", *init)
    return commit(folder)


def bare(folder, origin):
    folder.parent.mkdir(parents=True, exist_ok=True)
    git(origin, "clone", "--bare", "--no-local", ".", folder)
    return folder
