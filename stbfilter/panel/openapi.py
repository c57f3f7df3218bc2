"""The OpenAPI 3.1 document, made from the route table."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from stbfilter.panel.routing import Endpoint, Problem

Json = dict[str, Any]
BINARY = {"schema": {"type": "string", "format": "binary"}}


def document(routes: Sequence[Endpoint]) -> Json:
    models: list[tuple[Any, JsonSchemaMode]] = [(Problem, "serialization")]
    for route in routes:
        if "body" in route.hints:
            models.append((route.hints["body"], "validation"))
        if _answers_with_model(route):
            models.append((route.hints["return"], "serialization"))
    references, schemas = models_json_schema(
        models, by_alias=False, ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, references)
    return {
        "openapi": "3.1.0",
        "info": {"title": "stbfilter", "version": version("stbfilter")},
        "servers": [{"url": ".."}],  # relative to this document, so right under any prefix
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _answers_with_model(route: Endpoint) -> bool:
    return hasattr(route.hints["return"], "model_fields")


def _operation(route: Endpoint, references: dict[Any, Json]) -> Json:
    def as_json(model: Any, mode: JsonSchemaMode = "serialization") -> Json:
        return {"application/json": {"schema": references[model, mode]}}

    summary, _, description = inspect.cleandoc(route.handler.__doc__ or "").partition("\n\n")
    if _answers_with_model(route):
        status, content = route.status, as_json(route.hints["return"])
    else:
        status, content = 200 if route.produces else 204, {kind: {} for kind in route.produces}
    operation: Json = {
        "operationId": route.handler.__name__,
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": description,
        "parameters": _parameters(route),
        "responses": {
            str(status): {"description": "Done", "content": content},
            "400": {"description": "Malformed or too long", "content": {"text/plain": {}}},
            "4XX": {"description": "Refused", "content": as_json(Problem)},
        },
    }
    if "body" in route.hints:
        body = as_json(route.hints["body"], "validation")
        operation["requestBody"] = {"required": True, "content": body}
    if route.consumes:
        operation["requestBody"] = {"required": True, "content": {route.consumes: BINARY}}
    if route.public:
        operation["security"] = []
    return operation


def _parameters(route: Endpoint) -> list[Json]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": adapter.json_schema()}
        for name, adapter in route.path_parameters.items()
    ]
    query = route.hints["query"].model_json_schema() if "query" in route.hints else {}
    for name, schema in query.get("properties", {}).items():
        if "anyOf" in schema:  # a query has no null: the parameter is just left out
            schema |= schema.pop("anyOf")[0]
            schema.pop("default", None)
        required = name in query.get("required", ())
        parameters.append({"name": name, "in": "query", "required": required, "schema": schema})
    return parameters
