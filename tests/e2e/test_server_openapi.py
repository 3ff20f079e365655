"""docs/openapi.json against the running server. The unit tests check that it lists every route."""

import json
import time

from rig import tools
from rig.recording import Chunk, Run, encode

DOCUMENT = json.loads((tools.ROOT / "docs/openapi.json").read_text())
OPERATIONS = [
    (method.upper(), path, entry)
    for path, item in DOCUMENT["paths"].items()
    for method, entry in item.items()
]
TYPES = {
    "object": dict,
    "array": list,
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
}
NOW = int(time.time())
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
PAY = {"method": "GET", "path": "/pay"}
FILE = encode(
    Chunk(
        NOW,
        [
            Run("A.Main;A.Work", 5, event, labels=PAY, trace=TRACE)
            for event in ("cpu", "wall", "alloc", "lock", "exception")
        ],
        requests=3,
        trigger={"rule": "cpu>1", "cause": "it was busy"},
    )
)
# For the parameters that list no values.
EXAMPLES = {"service": "shop", "label": "pod=a", "from": "-1d", "to": NOW + 60, "step": 60}
EXAMPLES |= {"trace_id": TRACE, "by": "endpoint", "endpoint": "/pay"}


def resolved(entry):
    if "$ref" not in entry:
        return entry
    _, _, kind, name = entry["$ref"].split("/")
    return DOCUMENT["components"][kind][name]


def check(value, schema):
    schema = resolved(schema)
    assert isinstance(value, TYPES[schema["type"]]), (value, schema)
    assert value in schema.get("enum", [value])
    if isinstance(value, list):
        assert value, "an empty list would leave its items unchecked"
        for item in value:
            check(item, schema["items"])
    elif isinstance(value, dict):
        assert set(schema.get("required", [])) <= set(value)
        for key, item in value.items():
            member = schema.get("properties", {}).get(key) or schema["additionalProperties"]
            assert member, f"{key} is not documented"
            check(item, member)


def check_answer(answer, operation):
    content = resolved(operation["responses"]["200" if answer.status == 200 else "default"])["content"]
    kind = content[answer.headers.get_content_type()]
    if "schema" in kind:
        check(answer.json, kind["schema"])


def test_every_operation_takes_and_gives_what_is_documented(serve):
    server = serve(env={"HOTPROBE_TOKEN": "t"})
    for method, path, operation in OPERATIONS:
        for version in (1, 2):
            server.upload(FILE, pod="a", version=version)
        parameters = {
            entry["name"]: entry["schema"] for entry in map(resolved, operation.get("parameters", []))
        }
        plain = {
            name: EXAMPLES[name.removeprefix("base_")]
            for name, schema in parameters.items()
            if "enum" not in schema
        }
        choices = [{name: value} for name, schema in parameters.items() for value in schema.get("enum", [])]
        body = FILE if "requestBody" in operation else None
        for choice in [{}, *choices]:
            check_answer(server.ask(method, path, body, **plain, **choice), operation)

        without_token = server.ask(method, path, body, headers={}, status=None, **plain)
        assert without_token.status == (200 if operation.get("security") == [] else 401)
        check_answer(without_token, operation)
        if parameters:
            check_answer(server.ask(method, path, body, status=400, undocumented=1, **plain), operation)


def test_metrics_count_what_happened(serve):
    server = serve()
    for _ in range(2):
        server.upload(FILE)
    server.upload(b"", status=400)
    metrics = server.metrics()
    assert metrics["hotprobe_server_profiles_total"] == metrics["hotprobe_server_duplicates_total"] == 1
    assert metrics["hotprobe_server_upload_bytes_total"] == 2 * len(FILE)
    assert metrics['hotprobe_server_requests_total{route="/api/v1/recordings",status="400"}'] == 1
    assert metrics['hotprobe_server_request_seconds_bucket{route="/api/v1/recordings",le="+Inf"}'] == 3
    assert metrics["hotprobe_server_store_up"] == metrics["hotprobe_server_active_series"] == 1
