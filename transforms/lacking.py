"""What Data Prep Kit has and we do not. Each is refused by name, with the nearest that we have."""

from typing import Any

from pydantic import model_validator

_PICTURES = "`image_text_similarity_filter` is the nearest: it compares pictures with their captions."

TRANSFORMS = {
    "bloom": "`ededup` with `against` removes what a reference set holds.",
    "c4_annotator": "`c4_quality_filter` removes what fails C4's rules.",
    "code_profiler": "`code_quality` measures source files, without parsing them.",
    "collapse": "Join the columns in a Mapper of your own (docs/your-own-transform.md).",
    "docling2parquet": "`crawl` reads PDF and Office files as plain text, without layout or OCR.",
    "enrichment": "`doc_quality` and `readability` add measures of prose.",
    "faces": _PICTURES,
    "fineweb_quality_annotator": "`fineweb_quality_filter` removes what fails FineWeb's rules.",
    "gopher_repetition_annotator": "`doc_quality` adds such measures; `gopher_repetition_filter` removes.",
    "ml_filter": "`filter` takes such limits as SQL, for each language if you wish.",
    "nsfw": _PICTURES,
    "opensearch": "`text_encoder` adds the embeddings; load its Parquet files into your index.",
    "people": _PICTURES,
    "similarity": "`decontaminate` finds passages of your reference texts, with no search server.",
    "tokenization2arrow": "`tokenization` writes tokens as Parquet, and `megatron` and `pack` for trainers.",
    "web2parquet": "`crawl` reads what a crawler stored, such as the file of `wget --warc-file`.",
    "yara": "`malware` scans with ClamAV, which can load YARA rules.",
}


def lacking_options(**nearest: str) -> Any:
    """For a transform's class body: a validator that refuses each of these options with its advice."""

    def refuse(cls: Any, options: Any) -> Any:
        for name in (name for name in options if name in nearest):
            raise ValueError(f"there is no option '{name}' here. {nearest[name]}")
        return options

    return model_validator(mode="before")(refuse)
