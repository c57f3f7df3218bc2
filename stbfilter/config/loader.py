"""From a YAML file to a checked model, or to one line that says what is wrong and where."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from stbfilter.config.document import Document, Place
from stbfilter.errors import UsageError


class Model(BaseModel):
    """The base of every group of settings.

    A field with a unit in its name has a `validation_alias`: the key that people write.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, populate_by_name=True, allow_inf_nan=False, defer_build=True
    )


class ConfigError(UsageError):
    """All that is wrong in a file. As text, it is the first fault."""

    def __init__(self, *faults: str) -> None:
        more = f" (the first of {len(faults):,} faults)" if len(faults) > 1 else ""
        super().__init__(faults[0] + more)
        self.faults = faults


MAX_FAULTS = 100
"""How many are explained."""


_EXPECTED = {
    "model_type": "expected keys and values, such as 'key: value' with a space after the colon",
    "dict_type": "expected keys and values, such as {key: value}",
    "tuple_type": "expected a list: start each item with '- ', or write [one, two]",
    "list_type": "expected a list: start each item with '- ', or write [one, two]",
    "string_type": "expected text; put quotes around text that starts with { or [",
    "bool_parsing": "expected true or false",
    "int_parsing": "expected a whole number",
    "float_parsing": "expected a number, such as 0.5",
}


def load[M: Model](path: Path, model: type[M]) -> M:
    """Read a configuration file. Raises UsageError."""
    return validate(Document(path), model)


def validate[M: Model](document: Document, model: type[M]) -> M:
    context = {"folder": document.path.absolute().parent, "from_file": True}
    try:
        return model.model_validate(document.data, context=context)
    except ValidationError as invalid:
        errors = _causes(invalid.errors(include_url=False))[:MAX_FAULTS]
        raise ConfigError(
            *(f"{document.where(error['loc'])}: {explain(error, model)}" for error in errors)
        ) from None


def _causes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Mistyped keys first, and nothing that only follows from another error."""
    mistyped = {e["loc"][:-1] for e in errors if e["type"] == "extra_forbidden"}
    holders = {e["loc"][:depth] for e in errors for depth in range(len(e["loc"]))}
    causes = [
        e
        for e in errors
        if e["loc"] not in holders and not (e["type"] == "missing" and e["loc"][:-1] in mistyped)
    ]
    return sorted(causes, key=lambda error: error["type"] != "extra_forbidden")


def explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    """Say what is wrong. The value is not repeated, because it may be a secret."""
    kind, place = error["type"], error["loc"]
    key = next((step for step in reversed(place) if isinstance(step, str) and step != "[key]"), "")
    if kind == "extra_forbidden":
        return _unknown_key(key, place, model)
    if kind == "missing":
        return f"the key '{key}' is missing or has no value"
    message = _EXPECTED.get(kind) or error["msg"].removeprefix("Value error, ")
    message = message.replace("Input should be", "expected")
    return f"{key}: {message}" if key else message


def _unknown_key(key: str, place: Place, root: type[BaseModel]) -> str:
    model = root
    for step in place[:-1]:
        model = _keys(model).get(str(step)) or model
    known = list(_keys(model))
    if ":" in key:
        return f"unknown key '{key.partition(':')[0]}:...'; put a space after the colon"
    for section, inner in _keys(model).items():
        if inner and key in _keys(inner) and not get_close_matches(key, known, 1, 0.8):
            return f"unknown key '{key}' here; it belongs under '{section}'"
    if nearest := get_close_matches(key.lower(), known, 1):
        return f"unknown key '{key}'; did you mean '{nearest[0]}'?"
    return f"unknown key '{key}'; the keys here are {', '.join(known)}"


def _keys(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    """A model's keys as people write them, each with the model that it holds, if any."""
    return {
        str(field.validation_alias or name): _model_in(field.annotation)
        for name, field in model.model_fields.items()
    }


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
