"""Schemathesis against a real server on loopback. It has no webhook host and no sender, so it can call nothing."""

import os
import subprocess
import sys

from satwarden.policy import Procedure

EXAMPLES = os.environ.get("SATWARDEN_EXAMPLES", "3")
LOCKING_OUT = "^(revoke_token|remove_user|change_user)"  # it learns its own name, and would turn them on itself
# Half of the requests name things that exist, or nearly all would end at a 404.
SETTINGS = """
[dictionaries]
satellites = {{ values = ["sat"] }}
incidents = {{ values = ["sat-0001", "sat-0002"] }}
models = {{ values = ["{model}"] }}
passphrases = {{ values = ["{passphrase}"] }}

[parameters]
"path.name" = {{ dictionary = "satellites", probability = 0.5 }}
"query.satellite" = {{ dictionary = "satellites", probability = 0.5 }}
"path.incident" = {{ dictionary = "incidents", probability = 0.5 }}
"path.model" = {{ dictionary = "models", probability = 0.5 }}
"body.passphrase" = {{ dictionary = "passphrases", probability = 0.5 }}
"""


def test_schemathesis_finds_no_server_error(serving, bench, with_approvers, tmp_path):
    model = with_approvers(bench.model, procedures=(Procedure(action="safe_mode", commands=("SAFE",)),))
    with serving(model) as served:
        served.post("sat", bench.frames(900, [("a", 500, 600), ("d", 850, 900)]))
        credential = served.client("flight", "administrator").headers["authorization"]
        (tmp_path / "schemathesis.toml").write_text(SETTINGS.format(model=model.id, passphrase=served.passphrase))
        options = f"""
            --checks not_a_server_error,response_schema_conformance,status_code_conformance --seed 1
            --max-examples {EXAMPLES} --phases fuzzing
            --exclude-path /api/events --exclude-operation-id-regex {LOCKING_OUT} --max-redirects 0
            --request-timeout 300 --suppress-health-check all --generation-database none --no-color
        """.split()
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{served.url}/openapi.json", *options]
        headers = ["-H", f"Authorization: {credential}", "-H", "X-Satwarden: 1"]
        result = subprocess.run([*command, *headers], cwd=tmp_path, capture_output=True, text=True)
        print(result.stdout[-20_000:], result.stderr)
        assert result.returncode == 0
        assert served.service.access.identify(credential.split()[1]).role == "administrator"
        assert not served.service.jobs.failures
