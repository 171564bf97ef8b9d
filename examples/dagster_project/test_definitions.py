import runpy
import zipfile
from pathlib import Path

import dagster as dg


def test_files_by_language(tmp_path, monkeypatch):
    (tmp_path / "repos").mkdir()
    with zipfile.ZipFile(tmp_path / "repos" / "repo.zip", "w") as repo:
        repo.writestr("main.py", "print('hello')\n")
        repo.writestr("README.md", "A greeting\n")
    monkeypatch.setenv("PROJECT_DATA", str(tmp_path))
    project = runpy.run_path(str(Path(__file__).with_name("definitions.py")))
    defs = project["defs"]
    dg.Definitions.validate_loadable(defs)

    with dg.DagsterInstance.ephemeral() as instance:
        shards = project["code"].register_shards(instance)
        result = dg.materialize(
            defs.assets,
            selection=dg.AssetSelection.assets("files_by_language").upstream(),
            resources=defs.resources,
            instance=instance,
            tags={
                "dagster/asset_partition_range_start": shards[0],
                "dagster/asset_partition_range_end": shards[-1],
            },
        )

    assert result.output_for_node("files_by_language") == {"Python": 1, "Markdown": 1}
