import pyarrow as pa

from transforms.columns import is_text
from transforms.errors import UsageError


def check_language_column(schema: pa.Schema, name: str) -> None:
    found = schema.field(name).type
    if not (is_text(found.value_type if pa.types.is_dictionary(found) else found) or pa.types.is_null(found)):
        raise UsageError(f"the column '{name}' holds {found}, not names of languages.")
