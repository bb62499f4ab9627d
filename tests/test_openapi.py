"""The schema's examples run, and the answers have the types that it promises."""

import json

import pytest
from jsonschema import Draft202012Validator

from tests.samples import small_fit


def check(schema, part, value):
    Draft202012Validator(part["schema"] | {"components": schema["components"]}).validate(value)


def check_reply(schema, path, reply):
    responses = schema["paths"][path][reply.request.method.lower()]["responses"]
    check(schema, responses[str(reply.status_code)]["content"][reply.headers["Content-Type"]], reply.json())


@pytest.mark.parametrize(("path", "least"), [("/v1/jobs", 3), ("/v1/datasets", 3)])
def test_examples_run(api, schema, path, least):
    formats = schema["paths"][path]["post"]["requestBody"]["content"]
    examples = [(name, each["value"]) for name in formats for each in formats[name].get("examples", {}).values()]
    assert len(examples) >= least
    for name, value in examples:
        check(schema, formats[name], value)
        body = value if isinstance(value, str) else json.dumps(value)
        reply = api.post(path, content=body, headers={"Content-Type": name, "Prefer": "wait=30"})
        assert reply.is_success, reply.text
        assert reply.json().get("status", "succeeded") == "succeeded"
        check_reply(schema, path, reply)
        check_reply(schema, f"{path}/{{id}}", api.get(reply.headers["Location"]))
    check_reply(schema, path, api.get(path))


@pytest.mark.parametrize(
    "fields", [{"include": ["folds", "path_coefficients"]}, {"where": {"x": 1}}, {"response": "none"}]
)
@pytest.mark.parametrize("wait", [0, 30])
def test_extras_failures_and_problems_are_typed(api, schema, fields, wait):
    check_reply(schema, "/v1/jobs", api.post("/v1/jobs", json=small_fit(**fields), headers={"Prefer": f"wait={wait}"}))
