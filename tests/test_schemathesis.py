"""Requests generated from the OpenAPI schema, valid or not, get no 5xx and no answer outside the schema."""

import subprocess
import sys
from pathlib import Path

from tests.stack import Up

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def test_generated_requests(tmp_path):
    with Up(tmp_path) as up:
        options = ["--checks", ",".join(CHECKS), "--seed", "1", "--max-examples", "15", "--no-color"]
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{up.api.base_url}/openapi.json", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert up.api.metrics()["fitq_accepted_jobs_total"] > 0
        assert "_failed" not in up.log.read_text()
