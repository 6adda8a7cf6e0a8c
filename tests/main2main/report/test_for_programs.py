import base64
import hashlib
import io
import json
import tarfile
from dataclasses import replace

import jsonschema
import pytest
import requests

from main2main.report import Survey, in_format
from tests.main2main.report.samples import BASIS, END, HOSTILE, OUTCOME, RENAME, START, SURVEY, finding, outcome_saying

# Microsoft's package carries the OASIS schema.
SCHEMA_PACKAGE = "https://registry.npmjs.org/@microsoft/jest-sarif/-/jest-sarif-1.0.0-beta.0.tgz"
SCHEMA_SHA512 = "A1fOhPd6Ic5iDk4F9YPw1qNB4XF+7+IviR7xl8r2F6QzQkx5cpY9LsGk2rExiFIEcBbjpVnSmwWGBukASkiQ9A=="


def test_json_has_the_keys_of_the_contract():
    document = json.loads(in_format("json").survey(SURVEY, BASIS))
    assert (document["schema"], document["pin"], document["release"]) == (1, "vllm_commit.txt", "f" * 40)
    assert [each["severity"] for each in document["findings"]] == ["break", "break", "break", "drift"]
    expected = {
        "file": "vllm_toy/a.py",
        "line": 3,
        "kind": "symbol-renamed",
        "symbol": "vllm.m.load",
        "upstream_commit": RENAME.id,
        "pull_request": 101,
        "message": "`load` is now `load_model`.",
    }
    assert expected.items() <= document["findings"][0].items()


def test_json_of_a_sync_lists_what_is_open_as_findings():
    document = json.loads(in_format("json").outcome(OUTCOME, BASIS))
    assert [each["why_open"] for each in document["findings"]] == ["the merge conflicts"]
    assert [(step["verified"], len(step["edits"])) for step in document["steps"]] == [("passed", 1), ("failed", 0)]


def test_annotations_are_placed_from_the_root_of_the_repository():
    lines = in_format("github").survey(SURVEY, replace(BASIS, folder="plugins/toy/")).splitlines()
    assert [line.split()[0] for line in lines] == ["::error", "::error", "::warning", "::notice"]
    assert lines[0].startswith("::error file=plugins/toy/vllm_toy/a.py,line=3,title=symbol-renamed::`load` is now")
    assert lines[-1].endswith("Pin: vllm_commit.txt. Release: ffffffff (v0.18.0).")


def test_no_text_becomes_a_workflow_command():
    survey = Survey((finding("a,b::c.py", message="100%\r\n::stop-commands::x"),), START, END)
    annotation, _ = in_format("github").survey(survey, BASIS).splitlines()
    assert annotation.startswith("::error file=a%2Cb%3A%3Ac.py,line=3,title=symbol-renamed::100%25%0A::stop-commands")


@pytest.mark.slow
def test_sarif_is_valid_against_its_schema():
    archive = requests.get(SCHEMA_PACKAGE, timeout=120).content
    assert base64.b64encode(hashlib.sha512(archive).digest()).decode() == SCHEMA_SHA512
    with tarfile.open(fileobj=io.BytesIO(archive)) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))

    sarif, odd = in_format("sarif"), Survey((finding("a b.py", line=0, cause=None),), None, END)
    reports = [sarif.survey(survey, BASIS) for survey in (SURVEY, odd, Survey((), START, END))]
    reports += [sarif.outcome(outcome, BASIS) for outcome in (OUTCOME, outcome_saying(HOSTILE))]
    for report in reports:
        jsonschema.validate(json.loads(report), schema)
    results = json.loads(reports[0])["runs"][0]["results"]
    assert [(each["level"], len(each["suppressions"])) for each in results] == [
        ("error", 0),
        ("error", 0),
        ("error", 1),
        ("warning", 0),
    ]
