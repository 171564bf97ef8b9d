"""Writes files in other tools' formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from resources.storage import absolute
from resources.store.layout import export_folder
from resources.tasks.driver import Driver, Tasks
from resources.tasks.setup import UnitContext


@dataclass(frozen=True)
class ExportFiles:
    context: UnitContext

    @property
    def location(self) -> str:
        inside = self.context.setup.store.folder.locate(export_folder(self.context.step))
        return absolute(self.context.transform.destination() or inside)

    def create(self, name: str) -> Path:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise ValueError(f"the file name '{name}' leads out of the export's folder")
        elsewhere = self.context.transform.destination()
        return self.context.create(name if elsewhere else f"{export_folder(self.context.step)}/{name}")


def export_shard(context: UnitContext) -> None:
    context.transform.write(context.shard, context.batches(), ExportFiles(context), context)
    context.manifest.rows_out = context.manifest.rows_in


def list_files(driver: Driver, tasks: Tasks) -> None:
    paths = [path for made in driver.plan.results(driver.setup.step.name).values() for path in made.files]
    driver.run(write_listings, tasks, lambda _: (paths,))


def write_listings(context: UnitContext, paths: Sequence[str]) -> None:
    for name, text in context.transform.listings([*map(context.setup.store.folder.locate, paths)]).items():
        ExportFiles(context).create(name).write_text(text, "utf-8")
