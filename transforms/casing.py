"""Python's lower case, for the few texts that a table of characters cannot lower."""

from io import BytesIO

import pyarrow as pa
import pyarrow.compute as pc


def lowered(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    # Line by line, since `str.lower` takes twelve bytes of scratch for each character.
    return pa.array(
        [b"".join(line.decode().lower().encode() for line in BytesIO(text.as_buffer())) for text in texts],
        texts.type,
    )


def lowered_where(texts: pa.Array | pa.ChunkedArray, chosen: pa.BooleanArray) -> pa.Array | pa.ChunkedArray:
    if not chosen.true_count:
        return texts
    return pc.replace_with_mask(texts, chosen, lowered(texts.filter(chosen)))
