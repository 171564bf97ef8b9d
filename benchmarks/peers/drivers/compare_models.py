"""Runs Data Prep Kit's three model transforms beside ours, and prints how far their values agree.

It needs one environment with both, and nltk's `punkt_tab` on NLTK_DATA. Their classes are called directly.
"""

import argparse
import json

import nltk
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.transform_kit import apply
from tests.transforms.text.fasttext_kit import LID_176
from transforms.text.text_encoder import TextEncoder
from transforms.web.gneissweb_classification import GneisswebClassification
from transforms.web.hap import Hap, sentences

nltk.download = lambda name: True  # Their `hap` asks nltk's own server when it is imported.


def text_encoder(table: pa.Table, model: str, tokens: int) -> dict[str, float]:
    from dpk_text_encoder.transform import TextEncoderTransform

    options = {"model_name": model, "model_max_seq_length": tokens}
    (theirs,), _ = TextEncoderTransform(options).transform(table)
    ours = apply(TextEncoder(truncate=True, **options), table).rows
    a, b = (np.array(each["embeddings"].to_pylist()) for each in (theirs, ours))
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return {"texts": len(a), "least cosine": cosines.min(), "largest difference": np.abs(a - b).max()}


def hap(table: pa.Table, model: str) -> dict[str, float]:
    from dpk_hap.transform import HAPTransform

    (theirs,), _ = HAPTransform({"model_name_or_path": model, "batch_size": 1}).transform(table)
    ours = apply(Hap(model_name_or_path=model), table).rows
    gaps = np.abs(theirs["hap_score"].to_numpy() - ours["hap_score"].to_numpy())
    return {"texts": len(gaps), "within 0.0001": int((gaps < 1e-4).sum()), "largest difference": gaps.max()}


def hap_sentences(table: pa.Table) -> dict[str, float]:
    same = total = 0
    for text in table["contents"].to_pylist():
        theirs, ours = nltk.sent_tokenize(" ".join(text.strip().splitlines())), set(sentences(text))
        same, total = same + sum(sentence in ours for sentence in theirs), total + len(theirs)
    return {"their sentences": total, "ours too": same}


def gneissweb_classification(table: pa.Table) -> dict[str, float]:
    from dpk_gneissweb_classification.transform import ClassificationTransform

    options = {"model_url": [str([LID_176])], "model_file_name": ["['model.bin']"]}
    (theirs,), _ = ClassificationTransform({f"gcls_{k}": v for k, v in options.items()}).transform(table)
    ours = apply(GneisswebClassification(**options), table).rows
    a, b = (each.select(["lang", "score"]).to_pylist() for each in (theirs, ours))
    return {"texts": len(a), "equal": sum(one == other for one, other in zip(a, b, strict=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", help="a Parquet file with the column `contents`")
    parser.add_argument("--few", type=int, default=20, help="texts for the neural models")
    parser.add_argument("--hap-model", default=Hap().model_url)
    arguments = parser.parse_args()
    table = pq.read_table(arguments.texts, columns=["contents"])
    few = table.slice(0, arguments.few)
    for compare, *given in [
        (gneissweb_classification, table),
        (hap_sentences, table),
        (hap, few, arguments.hap_model),
        (text_encoder, few, TextEncoder().model_name, 256),
        (text_encoder, few, "ibm-granite/granite-embedding-small-english-r2", 2048),
    ]:
        print(compare.__name__, *given[1:], json.dumps(compare(*given)), flush=True)


if __name__ == "__main__":
    main()
