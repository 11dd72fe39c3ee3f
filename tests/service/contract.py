"""Holds an answer of the server to its OpenAPI document."""

import json
import re
from functools import cache

from jsonschema import Draft202012Validator
from support import ROOT

DOCUMENT = json.loads((ROOT / "host/crates/server/src/http/openapi.json").read_text())
OPERATIONS = {(method.upper(), path) for path, it in DOCUMENT["paths"].items() for method in it}
ERROR = DOCUMENT["components"]["responses"]["Error"]


@cache
def validator(schema):
    return Draft202012Validator({**json.loads(schema), "components": DOCUMENT["components"]})


def check_schema(value, schema):
    if isinstance(schema, str):
        schema = {"$ref": f"#/components/schemas/{schema}"}
    validator(json.dumps(schema)).validate(value)


def route_of(target):
    """The document's name for the path, if it has one."""
    for route in DOCUMENT["paths"]:
        pattern = re.sub(r"\{\w+\}", "[^/]+", re.sub(r"\{(name|path)\}$", ".+", route))
        if re.fullmatch(pattern, target.partition("?")[0]):
            return route
    return None


def check_answer(method, target, answer):
    route = route_of(target)
    if answer.status >= 400:
        described = ERROR
    elif target == "/" or target.startswith("/pages/"):
        return
    else:
        described = DOCUMENT["paths"][route][method.lower()]["responses"][str(answer.status)]
    if "content" not in described:
        assert answer.body == b""
        return
    kind = answer.headers.get_content_type()
    if schema := described["content"][kind].get("schema"):
        check_schema(answer.json, schema)
    if kind == "text/event-stream":
        for data in re.findall(rb"^data: (.*)$", answer.body, re.M):
            check_schema(json.loads(data), "Event")
