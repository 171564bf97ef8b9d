"""Made-up secrets, put together at run time so that no scanner finds them here."""

import json
import random
import string
from functools import partial
from pathlib import Path

from transforms.side import attach, packed, side_inputs
from transforms.side_files import SideFile


def gibberish(length, seed=0, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def github_token(seed=0):
    return "gh" + "p_" + gibberish(36, seed)


def write_records(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def prepared(transform):
    """As a worker gets it, for options that name single files."""
    files = {
        option: [SideFile(Path(path).name, partial(Path(path).open, "rb")) for path in paths]
        for option, paths in side_inputs(transform).items()
    }
    attach(transform, packed(transform.prepare(files)))
    return transform
