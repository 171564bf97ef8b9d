"""The columns that `text_encoder` writes and `semantic_dedup` reads."""

import pyarrow as pa

VECTOR = pa.list_(pa.float16())
WINDOWS = pa.list_(VECTOR)
"""Null where the model read the text in one go. Else a vector for each window, or none at all where it
could not read the whole text."""


def windows_column(embeddings_column: str) -> str:
    return f"{embeddings_column}_windows"
