"""Turn plain data into a scenario, or into one sentence on what is wrong with it."""

from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rail_env.errors import ScenarioError
from rail_env.scenario import Scenario
from rail_env.schema import FORMAT_VERSION, Tables
from rlp_common.errors import suggest

_Model = TypeVar("_Model", bound=Tables)

# By pydantic's name for the fault. The fields come from its context, and `given` is the input.
_REASONS = {
    "missing": "is missing or blank. Add it, or check whether the file was cut short.",
    "too_short": "is empty. Add at least one row.",
    "too_long": "has too many rows. The limit is {max_length:,}.",
    "string_too_short": "is blank. Give it a name.",
    "string_too_long": "is over the limit of {max_length} characters. Shorten it.",
    "string_type": "should be a name, not {given}.",
    "tuple_type": "should be a list of rows, not {given}.",
    "model_type": "should hold keys with values, not {given}.",
    "float_parsing": "should be a plain number such as 1250.5, not {given}.",
    "greater_than": "should be more than {gt:,.0f}, not {given}.",
    "greater_than_equal": "should be at least {ge:,.0f}, not {given}.",
    "less_than": "should be less than {lt:,.0f}, not {given}.",
    "less_than_equal": "should be at most {le:,.0f}, not {given}.",
    "value_error": "{error}",
}


def validate_scenario(data: Any) -> Scenario:
    return _validate(Scenario, data)


def validate_tables(data: Any) -> Tables:
    """Check each table, but not yet that they agree."""
    return _validate(Tables, data)


def _validate(model: type[_Model], data: Any) -> _Model:
    if not isinstance(data, dict):
        raise ScenarioError(
            "holds no scenario. It needs a name, terminals, links, flows and fleet."
        )
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise ScenarioError(_explain(min(error.errors(), key=_rank))) from error


def _rank(error: ErrorDetails) -> tuple[bool, bool]:
    """Report root causes first: a newer format or a misspelt key leads to other errors too."""
    return error["loc"] != ("format_version",), error["type"] != "extra_forbidden"


def _explain(error: ErrorDetails) -> str:
    path, fault = error["loc"], error["type"]
    if path == ("format_version",) and fault == "less_than_equal":
        reason = (
            f"this file is in format {error['input']}, and this package reads up to "
            f"{FORMAT_VERSION}. Upgrade the package."
        )
    elif fault == "extra_forbidden":
        path, reason = path[:-1], _explain_unknown_key(str(path[-1]), _table_at(path[:-1]))
    else:
        template = _REASONS.get(fault, "{complaint}, not {given}.")
        complaint = error["msg"].removeprefix("Input ")
        given = "blank" if error["input"] is None else f"{error['input']!r:.60}"
        reason = template.format(complaint=complaint, given=given, **error.get("ctx", {}))
    place = ", ".join(f"row {part + 1}" if isinstance(part, int) else part for part in path)
    return f"{place}: {reason}" if place else reason


def _explain_unknown_key(key: str, table: type[BaseModel]) -> str:
    if key[:1].isdigit():  # in `{loaded_h: 1,5}` the comma ends the value
        return f"a comma cut a number short before '{key:.60}'. Write numbers like 1250.5."
    keys = [field.alias or name for name, field in table.model_fields.items()]
    return f"unknown key {key!r:.60}. {suggest(key, keys)}"


def _table_at(path: tuple[int | str, ...]) -> type[BaseModel]:
    table: Any = Scenario
    for part in path:
        if isinstance(part, str):
            annotation = table.model_fields[part].annotation
            table = next(iter(get_args(annotation)), annotation)  # out of a tuple or an optional
    return table
