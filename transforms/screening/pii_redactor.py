from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Literal, get_args

import pyarrow as pa
from pydantic import Field, field_validator

from transforms.base import Context, Mapper
from transforms.columns import SOURCE, Values
from transforms.lacking import lacking_options
from transforms.screening import _domains, _kingfisher
from transforms.screening._addresses import ADDRESSES
from transforms.screening._credentials import CREDENTIALS
from transforms.screening._numbers import NUMBERS
from transforms.screening._redaction import Redacted, Redaction
from transforms.screening._spans import Entity

DETECTED = "detected_pii"
FINDERS = [_kingfisher.PROVIDERS, *CREDENTIALS, *ADDRESSES, *NUMBERS]


class PiiRedactor(Mapper):
    """Replaces keys, passwords, e-mail addresses and public IP addresses, offline, in every column.

    Adds `detected_pii`, the kinds that a row held. Card and telephone numbers go if `entities` names them.
    Names, dates and postal addresses stay.
    """

    conceals = True
    _lacking = lacking_options(score_threshold="Rules find the values, with no score; `entities` picks them.")

    entities: list[Entity] = Field(["KEY", "PASSWORD", "EMAIL_ADDRESS", "IP_ADDRESS"], min_length=1)
    """What to replace: any of KEY, PASSWORD, EMAIL_ADDRESS, IP_ADDRESS, CREDIT_CARD and PHONE_NUMBER."""
    operator: Literal["replace", "redact"] = "replace"
    """`replace` writes the kind, such as `<KEY>` or `<EMAIL>`, or 192.0.2.x. `redact` writes nothing."""
    skip_columns: list[str] = []
    """Columns to leave as they are, such as an id that is an e-mail address."""
    transformed_contents: str | None = None
    """A further column for the redacted text. The text column is redacted all the same."""

    @field_validator("entities", mode="before")
    @classmethod
    def _known(cls, entities: Any) -> Any:
        entities = [entities] if isinstance(entities, str) else entities
        for entity in entities if isinstance(entities, list) else ():
            if entity not in get_args(Entity):
                raise ValueError(f"{entity} cannot be found. The entities are {', '.join(get_args(Entity))}")
        return entities

    def needs(self) -> list[str]:
        return [self.text_column, *self.skip_columns]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {DETECTED: pa.list_(pa.string()), **dict.fromkeys(self._copies, pa.string())}

    @property
    def _copies(self) -> list[str]:
        return [name] if (name := self.transformed_contents) and name != self.text_column else []

    def state(self) -> Mapping[str, str]:
        used = [_kingfisher.DISTRIBUTION] * self._finds_secrets
        used += [_domains.DISTRIBUTION] * ("EMAIL_ADDRESS" in self.entities)
        return {name: version(name) for name in used}

    @property
    def _finds_secrets(self) -> bool:
        return not _kingfisher.PROVIDERS.entities.isdisjoint(self.entities)

    def warm_up(self) -> None:
        if self._finds_secrets:
            _kingfisher.loading_rules()

    def conceal(self, table: pa.Table) -> Mapping[str, Values]:
        return self._redacted(table).columns

    def _redacted(self, table: pa.Table) -> Redacted:
        spared = {SOURCE, DETECTED, *self.skip_columns} - {self.text_column}
        columns = table.select([name for name in table.schema.names if name not in spared])
        return Redaction(FINDERS, self.entities, erase=self.operator == "redact").of(columns)

    def rewrite(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        found = self._redacted(batch)
        for entity, count in Counter(kind for kinds in found.entities.values() for kind in kinds).items():
            context.count(entity.lower(), count)
        context.count("redacted", len(found.entities))
        detected = [sorted({*found.entities.get(row, ())}) for row in range(len(batch))]
        texts = found.columns.get(self.text_column, batch[self.text_column])
        return found.columns | dict.fromkeys([self.text_column, *self._copies], texts) | {DETECTED: detected}
