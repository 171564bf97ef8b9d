"""A recipe and its transform files as one argument of a task."""

import base64
import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dpk_assets.kubeflow.secrets import refuse_secret_options
from dpk_assets.recipe.bound import BoundRecipe
from transforms.errors import UsageError

# Linux allows one argument of a command 128 KiB.
MOST_CHARACTERS = 100_000


def pack(bound: BoundRecipe) -> str:
    """It is encoded, since Kubeflow, Argo and Kubernetes all expand patterns such as `{{ }}` in arguments."""
    files: dict[str, str] = {}
    steps = []
    for step in bound.steps:
        refuse_secret_options(step)
        name = step.reference.name
        if step.reference.code is not None:
            path, _, class_name = name.rpartition(":")
            inside = str(Path(path).relative_to(Path(path).anchor))
            files[inside] = base64.b64encode(Path(path).read_bytes()).decode()
            name = f"{inside}:{class_name}"
        place = {"after": step.parents} if step.parents else {"input": step.origin} if step.origin else {}
        steps.append({name: json.loads(step.options_json) | {"as": step.name} | place})
    inputs = {name: location for name, location in bound.inputs.items() if name}
    recipe = {"name": bound.name, "description": bound.description, "inputs": inputs, "steps": steps}
    content = json.dumps({"recipe": recipe, "files": files}).encode()
    parcel = base64.b64encode(gzip.compress(content, mtime=0)).decode()
    if len(parcel) > MOST_CHARACTERS:
        raise UsageError(
            f"The recipe and its transform files take {len(parcel):,} characters in a task, which holds "
            f"{MOST_CHARACTERS:,}. Install the transforms in the image, as a package."
        )
    return parcel


def unpack(parcel: str, folder: Path) -> dict[str, Any]:
    """The recipe. Its transform files are written below `folder`."""
    content = json.loads(gzip.decompress(base64.b64decode(parcel)))
    for name, code in content["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(base64.b64decode(code))

    def located(name: str) -> str:
        return f"{folder}/{name}" if name.rpartition(":")[0] in content["files"] else name

    steps = [
        {located(name): options for name, options in step.items()} for step in content["recipe"]["steps"]
    ]
    return {**content["recipe"], "steps": steps}


def local_paths(bound: BoundRecipe) -> Iterator[tuple[str, str]]:
    """What the pipeline reads or writes on this machine, which a parcel does not hold."""
    inputs = [(f"The input {name}".strip(), location) for name, location in bound.inputs.items()]
    for role, path in (*inputs, ("The output", bound.output)):
        if "://" not in path:
            yield role, path
    for step in bound.steps:
        for option, value in json.loads(step.options_json).items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, str) and item.startswith("/") and os.path.exists(item):
                    yield f"{step.name}.{option}", item
