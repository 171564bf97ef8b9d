from transforms.base import LocalPath, Threshold
from transforms.downloads import Download
from transforms.text._listed_words import ListedWordsFilter


class StopwordsFilter(ListedWordsFilter):
    """Keeps documents by their share of a language's commonest words, `stopwords_ratio`.

    Prose has many of them, and a list of keywords few. Case does not matter. In scripts without spaces,
    syllables stand for words.
    """

    version = 1
    list_name = "stopwords"
    counts_as_written = False
    download = Download(
        "stopwordsiso",
        "0.7.1",
        "e23edcffca952f98cd26f54a5c56f93b2fa435c88d3ee60f3beffb4c44279380",
        "MIT",
        "stopwordsiso/stopwords-iso.json",
    )

    min_ratio: float = 0.3
    """The least ratio to keep."""
    max_ratio: float | None = 1
    """The greatest ratio to keep."""
    stopwords_dir: LocalPath | None = None
    """A JSON file such as `{"en": ["the"]}`, a `.txt` file with one entry on each line, or a folder whose
    `*stopwords*.json` are merged. By default Data-Juicer's asset folder, or what `--fetch` brought."""

    def own_lists(self) -> str | None:
        return self.stopwords_dir

    def limits(self) -> Threshold:
        return Threshold("stopwords_ratio", self.min_ratio, self.max_ratio)
