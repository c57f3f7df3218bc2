"""The API's route table. Parsing, validation and the OpenAPI document all come from it.

A handler takes the `Call`, then any of: parameters named in its path, `query` and `body`. Their
annotations say how each is parsed, and the return annotation what is sent back.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, get_origin, get_type_hints

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from stbfilter.panel.refusal import Refusal
from stbfilter.panel.services import PARTS, PanelParts

Handler = Callable[..., Awaitable[Any]]

_MOST_FAULTS = 3

RowId = Annotated[int, Field(ge=0, lt=2**53)]


class Schema(BaseModel):
    """The base of what the API takes and gives."""

    model_config = ConfigDict(
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Problem(Schema):
    """The body of every answer with a status above 400."""

    error: str
    """The cause and, where there is one, the remedy."""
    fields: dict[str, str] = Field(default_factory=dict)
    """The fault of each field that is to blame, by a path such as `settings.radius`."""


@dataclass(frozen=True)
class Endpoint:
    """A method and a path, with the handler that answers them."""

    method: str
    path: str
    handler: Handler
    status: int = 200
    public: bool = False
    consumes: str | None = None
    """The type of a body that the handler reads itself."""
    produces: tuple[str, ...] = ()
    """The types of a response that the handler makes itself."""
    returns: type[BaseModel] | None = None
    """The model of a JSON response that the handler makes itself."""

    @cached_property
    def hints(self) -> dict[str, Any]:
        hints = get_type_hints(self.handler, include_extras=True)
        return hints | {"return": self.returns or hints["return"]}

    @cached_property
    def path_parameters(self) -> dict[str, TypeAdapter[Any]]:
        return {name: TypeAdapter(self.hints[name]) for name in re.findall(r"{(\w+)}", self.path)}

    @property
    def pattern(self) -> str:
        """A name may hold any character, and some proxies decode an escaped slash."""
        return self.path.replace("{name}", "{name:.+}")

    async def respond(self, request: web.Request) -> web.StreamResponse:
        call = Call(request, request.app[PARTS])
        try:
            result = await self.handler(call, **await self._arguments(request))
        except ValidationError as error:
            return json_response(_problem(error), 422)
        if isinstance(result, BaseModel):
            return json_response(result, self.status)
        return web.Response(status=204) if result is None else result

    async def _arguments(self, request: web.Request) -> dict[str, Any]:
        arguments = {
            name: adapter.validate_python(request.match_info[name])
            for name, adapter in self.path_parameters.items()
        }
        if model := self.hints.get("query"):
            arguments["query"] = model.model_validate(_parameters(request, model))
        if model := self.hints.get("body"):
            if request.content_type != "application/json":
                raise Refusal(415, "send the body with Content-Type: application/json")
            arguments["body"] = model.model_validate_json(await request.read())
        return arguments


@dataclass(frozen=True)
class Call:
    """A request, with the parts that its handler may use."""

    request: web.Request
    services: PanelParts


class Endpoints(list[Endpoint]):
    """The endpoints of one part of the API."""

    def add[AnyHandler: Handler](
        self, method: str, path: str, **options: Any
    ) -> Callable[[AnyHandler], AnyHandler]:
        def register(handler: AnyHandler) -> AnyHandler:
            self.append(Endpoint(method, path, handler, **options))
            return handler

        return register


def json_response(model: BaseModel, status: int = 200) -> web.Response:
    return web.Response(
        body=model.model_dump_json().encode(), status=status, content_type="application/json"
    )


def _parameters(request: web.Request, model: type[BaseModel]) -> dict[str, str | list[str]]:
    lists = {name for name, one in model.model_fields.items() if get_origin(one.annotation) is list}
    parameters: dict[str, str | list[str]] = {}
    for name in set(request.query):
        values = request.query.getall(name)
        if name not in lists and len(set(values)) > 1:
            raise Refusal(422, f"'{name}' is given more than once; give one value", field=name)
        parameters[name] = values if name in lists else values[0]
    return parameters


def _problem(error: ValidationError) -> Problem:
    fields = {
        ".".join(map(str, fault["loc"])): fault["msg"].removeprefix("Value error, ")
        for fault in error.errors(include_input=False, include_url=False)[:_MOST_FAULTS]
    }
    lines = [f"{field}: {message}" if field else message for field, message in fields.items()]
    return Problem(error="; ".join(lines), fields=fields)
