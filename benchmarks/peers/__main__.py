"""Runs dpk-assets and its peers in turn on the same work, and prints what each cost."""

import sys

from benchmarks.peers import code_recipe, fuzzy_dedup, text_operators, web_recipe
from benchmarks.report import main

ROWS = {
    "code": code_recipe.compare,
    "fuzzy-dedup": fuzzy_dedup.compare,
    "text": text_operators.compare,
    "further-text": text_operators.compare_further,
    "web": web_recipe.compare,
    "extraction": web_recipe.extraction,
}

if __name__ == "__main__":
    sys.exit(main("peers", __doc__, ROWS, megabytes=500))
