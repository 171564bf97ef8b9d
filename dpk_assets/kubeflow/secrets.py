"""Keeps secrets out of a compiled pipeline, which anyone who may see a run can read."""

import json
import re

from pydantic import SecretStr
from pydantic.alias_generators import to_snake

from resources.graph.step import Step
from transforms import registry
from transforms.errors import UsageError

# Not every "key" or "token": `text_key` names a column, and `eos_token` is a tokenizer's.
_SECRET_NAME = re.compile(
    r"(.*_)?(secret|password|passwd|passphrase|pwd|credentials?|authorization|cookie)"
    r"|(.*_)?((api|access|secret|private|auth)_?key|(api|access|auth|bearer|hf|refresh|session)_?token)|token"
)
_KEY_NAME = re.compile(r".*(key|token)s?")
_LONG_WORD_WITH_A_DIGIT = re.compile(r"(?=.*\d)[\w+/=.:-]{16,}")
_SECRET_URL = re.compile(
    r"[a-z][\w+.:-]*://([^/\s]*@|\S*[?&;][\w-]*(token|signature|sig|key|password|secret)=)", re.IGNORECASE
)


def refuse_secret_options(step: Step) -> None:
    transform, kind = step.transform, type(step.transform)
    own = step.reference.name not in registry.built_in()
    for option, plain in sorted(json.loads(step.options_json).items()):
        value, field = getattr(transform, option, plain), kind.model_fields.get(option)
        declared = isinstance(value, SecretStr) or (value and field and not field.repr)
        # Our transforms tell secrets from addresses. In others, any text that is never stored may be one.
        doubtful = own and option in kind.operational and value and isinstance(value, str)
        if declared or doubtful or _looks_secret(option, plain):
            raise UsageError(
                f"{step.name}.{option} may be a secret, which a compiled pipeline must not hold. Remove it, "
                f"put `{{{step.name}.{option}: VALUE}}` in the key DPK_OPTIONS of a Kubernetes Secret, "
                "and pass --secret NAME:DPK_OPTIONS."
            )


def refuse_secret_address(address: str) -> None:
    if "@" in address or _SECRET_URL.match(address):
        raise UsageError(
            "--address may hold a secret, which a compiled pipeline must not. "
            "Give Ray's token with --secret NAME:RAY_AUTH_TOKEN."
        )


def _looks_secret(name: str, value: object) -> bool:
    if isinstance(value, dict):
        named = _SECRET_NAME.fullmatch(to_snake(name))
        return any(_looks_secret(name if named else key, item) for key, item in value.items())
    if isinstance(value, list):
        return any(_looks_secret(name, item) for item in value)
    if not (value and isinstance(value, str)):
        return False
    if _KEY_NAME.fullmatch(name.lower()) and _LONG_WORD_WITH_A_DIGIT.fullmatch(value):
        return True
    return bool(_SECRET_NAME.fullmatch(to_snake(name)) or _SECRET_URL.match(value))
