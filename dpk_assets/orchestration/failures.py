"""What Dagster is told of a failed step.

An error's text may quote a document, and Dagster's history outlives the inputs that are withdrawn. So the
text goes into the output, which drops it when any input changes.
"""

from collections.abc import Mapping

import dagster as dg

from resources.build import ERROR_FILE, Build
from resources.graph.step import Step
from resources.runtimes.base import Failure
from resources.store.manifest import WHOLE

MOST_SHOWN = 20


def discreet_failure(build: Build, step: Step, failures: Mapping[str, Failure]) -> dg.Failure:
    """`failures` are by shard."""
    lines, withheld = [], []
    for shard, failure in list(failures.items())[:MOST_SHOWN]:
        place = "" if shard == WHOLE else f"shard {shard}: "
        # Only the messages that we word ourselves are known to quote nothing.
        if failure.traceback or (failure.raised and step.is_foreign):
            lines.append(place + failure.raised)
            withheld.append(f"{step.name}: {place}{failure.message}\n{failure.traceback}")
        else:
            lines.append(place + failure.message)
    if withheld:
        build.store.save_text(ERROR_FILE, "\n".join(withheld))
        lines.append(f"The message may quote a document, so it is in {build.store.folder.locate(ERROR_FILE)}")
    return dg.Failure("\n".join(lines))
