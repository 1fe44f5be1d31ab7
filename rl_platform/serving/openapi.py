"""A service's OpenAPI description, made from its policy's own spaces."""

import inspect
from typing import Any

from rl_platform.serving.acting import Acting
from rl_platform.serving.json_spaces import array_schema, mask_schema, object_schema, schema_of
from rl_platform.serving.messages import MOST_BYTES
from rl_platform.serving.service import Service

Schema = dict[str, Any]

_TEXT = {"type": "string"}
_ERRORS = {
    "400": "The body is not a JSON object.",
    "401": "The token is missing or wrong.",
    "413": f"The body is over {MOST_BYTES:,} bytes, or the batch is too long.",
    "422": "A field is wrong. The error names it.",
    "503": "The service is overloaded, or has no replica. Try again.",
}


def describe(service: Service) -> Schema:
    health = {"200": {"description": "Ready."}, "503": {"description": "No replica is running."}}
    metrics = {"200": {"description": "Requests and their latency, for Prometheus."}}
    paths: Schema = {
        "/health": {"get": {"security": [], "responses": health}},
        "/metrics": {"get": {"responses": metrics}},
    }
    schemas: Schema = {}
    if service.acting:
        paths["/act"] = _post("The policy's best action.", *_act_schemas(service.acting))
    for route, planner in service.planners.items():
        request = planner.request.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas |= request.pop("$defs", {})
        answer = {"type": "object", "properties": {"version": _TEXT}}
        paths[f"/{route}"] = _post(inspect.getdoc(planner) or "", request, answer)
    return {
        "openapi": "3.1.0",
        "info": {"title": "rl-platform", "version": service.version},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _act_schemas(acting: Acting) -> tuple[Schema, Schema]:
    spaces = acting.spaces

    def one_or_batch(by_agent: list[Schema]) -> Schema:
        one = by_agent[0]
        if spaces.names is not None:
            one = object_schema(dict(zip(map(str, spaces.names), by_agent, strict=True)), [])
        return {"anyOf": [one, {"type": "array", "items": one, "maxItems": acting.most_rows}]}

    request = {"observation": one_or_batch(list(map(schema_of, spaces.observations)))}
    answer = {"action": one_or_batch(list(map(schema_of, spaces.actions))), "version": _TEXT}
    if spaces.has_masks and spaces.choices:
        request["mask"] = one_or_batch(list(map(mask_schema, spaces.actions)))
    if (initial := acting.policy.initial_state()) is not None:
        row = array_schema(initial.shape[1:], {"type": "number"})
        answer["state"] = {"type": "array", "items": row}
        request["state"] = {
            "description": "From the last answer, a row for each observation. Null starts anew.",
            "type": ["array", "null"],
            "items": {"anyOf": [row, {"type": "null"}]},
        }
    return object_schema(request, ["observation"]), object_schema(answer, list(answer))


def _post(summary: str, request: Schema, answer: Schema) -> Schema:
    error = _json(object_schema({"error": _TEXT, "version": _TEXT}, ["error", "version"]))
    responses = {status: {"description": text, **error} for status, text in _ERRORS.items()}
    return {
        "post": {
            "summary": summary,
            "requestBody": {"required": True, **_json(request)},
            "responses": {"200": {"description": "The answer.", **_json(answer)}, **responses},
        }
    }


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
