"""How a model in the sentence-transformers layout turns its tokens' vectors into one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from transforms.errors import UsageError
from transforms.shared.transformer_models import TransformerModel

_TOKENS_POOLED = {"mean": slice(None), "cls": slice(1), "lasttoken": slice(-1, None)}
_FLAGS = {"mean_tokens": "mean", "cls_token": "cls"}


@dataclass(frozen=True)
class Pooling:
    mode: str
    normalizes: bool
    lowers_case: bool
    usual_tokens: int | None
    """The length of text that the model is meant for."""

    @classmethod
    def of(cls, model: TransformerModel) -> "Pooling":
        model.config  # noqa: B018 (a model that cannot be found says so itself)
        try:
            modules = {each["type"].rpartition(".")[2]: each for each in model.settings("modules.json")}
        except UsageError as error:
            raise UsageError(f"{model.name} is no sentence-transformers model: {error}") from error
        if [name for name in modules if name != "Normalize"] != ["Transformer", "Pooling"]:
            raise UsageError(
                f"{model.name} has the modules {', '.join(modules)}. "
                "Only Transformer, Pooling and Normalize can be run."
            )
        pooling = model.settings(f"{modules['Pooling']['path']}/config.json")
        flags = (key.removeprefix("pooling_mode_") for key in pooling if key.startswith("pooling_mode_"))
        flagged = " and ".join(_FLAGS.get(flag, flag) for flag in flags if pooling[f"pooling_mode_{flag}"])
        if (mode := str(pooling.get("pooling_mode", flagged))) not in _TOKENS_POOLED:
            raise UsageError(f"{model.name} pools by {mode}. Only {', '.join(_TOKENS_POOLED)} can be run.")
        text = model.settings("sentence_bert_config.json")
        return cls(mode, "Normalize" in modules, bool(text.get("do_lower_case")), text.get("max_seq_length"))

    def of_tokens(self, output: Any, seat: int, length: int) -> NDArray[np.float32]:
        tokens = output.last_hidden_state[seat, :length][_TOKENS_POOLED[self.mode]]
        return self.mean(tokens.cpu().numpy())

    def mean(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        mean = vectors.mean(0, np.float64)
        return np.asarray(mean / np.sqrt((mean * mean).sum()) if self.normalizes else mean, np.float32)
