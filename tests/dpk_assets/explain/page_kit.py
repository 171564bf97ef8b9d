"""Reads the report as a user does: in a browser, and by pasting its commands."""

import re
import subprocess
from contextlib import chdir
from dataclasses import fields

from dpk_assets.cli.flags import PipelineFlags
from dpk_assets.cli.run import run
from tests.dpk_assets.explain.explain_kit import command
from tests.pipeline_kit import build


def paste(line):
    """A shell reads the line and `dpk run` its words. The build is in this process."""
    script = f"""dpk() {{ printf '%s\\0' "$PWD" "$@"; }}\n{line}"""
    said = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout
    folder, verb, *words = said.split("\0")[:-1]
    assert verb == "run"
    flags = run.make_context("run", words).params
    with chdir(folder):
        given = PipelineFlags(**{field.name: flags[field.name] for field in fields(PipelineFlags)})
        return build(given.recipe, given.inputs, given.output, options=given.options)


def show(tab, output):
    assert command("report", output).return_value == 0
    tab.page.goto((output / "report.html").absolute().as_uri())
    tab.page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return tab.page


class Control:
    def __init__(self, page, selector):
        self.page, self.find = page, page.locator(f".limit{selector}").locator

    def type(self, value):
        self.find("input").fill(str(value))
        self.find("input").press("Enter")
        return self

    def place_of(self, label):
        """Of a number on the axis."""
        self.find(".plot").scroll_into_view_if_needed()
        box = self.find(f".across:text-is('{label}')").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] - 50

    def drag_to(self, label):
        target, box = self.place_of(label), self.find(".handle b").bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.page.mouse.down()
        self.page.mouse.move(*target, steps=3)
        self.page.mouse.up()
        return self

    def figure(self, name="documents"):
        """With its error, which is 0 unless the page calls it an estimate."""
        text = self.find(f"[data-figure={name}]").inner_text()
        numbers = [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", text)]
        assert len(numbers) == (2 if text.startswith("about") else 1), text
        return (*numbers, 0)[:2]

    @property
    def value(self):
        return float(self.find("input").input_value())

    @property
    def command(self):
        return self.find(".command pre").inner_text()

    def examples(self, side):
        return [
            float(each.get_attribute("data-value")) for each in self.find(f".side.{side} [data-value]").all()
        ]
