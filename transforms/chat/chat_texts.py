from collections.abc import Mapping

import pyarrow as pa

from transforms.base import Annotator, Context
from transforms.chat._conversations import Messages
from transforms.chat._dialogues import FUZZY_TEXT, MESSAGES, REJECTED, shared_turns, stored_messages
from transforms.chat._layout import TEXT
from transforms.chat._transcripts import SIGNS, written_turns
from transforms.columns import Values

LEAST_ANSWER_SHARE = 0.25


class ChatTexts(Annotator):
    """Adds two texts of the conversations of `chat_messages`, for dedup to compare.

    `prompt_text` is the user's turns. `fuzzy_text` is all turns but the system's. It is null where the
    answers are under a quarter of that, since two questions on one long document are no duplicates.
    """

    def needs(self) -> list[str]:
        return [MESSAGES, REJECTED]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {TEXT: pa.string(), FUZZY_TEXT: pa.string()}

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        chosen, rejected = (stored_messages(batch[name]) for name in self.needs())
        return {
            TEXT: [
                "\n\n".join([each["content"] for each in row if each["role"] == "user"]) for row in chosen
            ],
            FUZZY_TEXT: [*map(_fuzzy_text, chosen, rejected)],
        }


def _fuzzy_text(messages: Messages, rejected: Messages) -> str | None:
    turns = written_turns(messages, rejected)
    if rejected:
        sides = turns[shared_turns(messages, rejected) : len(messages)], turns[len(messages) :]
        answered = min(sum(map(len, side)) for side in sides)
    else:
        answered = sum(len(turn) for turn in turns if turn.startswith(SIGNS["assistant"]))
    text = "\n\n".join(turns[messages[0]["role"] == "system" :])
    return text if answered >= LEAST_ANSWER_SHARE * len(text) else None
