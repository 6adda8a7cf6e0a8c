import pytest

from tests.main2main.checks.tools import audit, check


def source(fields):
    body = "".join(f"    {name}: int = 0\n" for name in fields.split())
    rest = "def shape() -> Shape: ...\nclass Cache:\n    shapes: list[Shape]\n"
    return f"from typing import NamedTuple\nclass Shape(NamedTuple):\n{body}{rest}"


def user(code):
    return f"from vllm.core import Cache, Shape, shape\ndef run(cache: Cache, given: Shape):\n    {code}"


@pytest.mark.parametrize(
    "code", ["a, b = shape()", "[a, b] = given", "for a, b in cache.shapes: ...", "_, (a, b) = 1, Shape()"]
)
@pytest.mark.parametrize(
    ("fields", "kind", "field"), [("rows columns depth", "field-added", "depth"), ("columns", "field-removed", "rows")]
)
def test_a_named_tuple_that_grew_or_shrank(tmp_path, code, fields, kind, field):
    (finding,) = check(tmp_path, source("rows columns"), source(fields), user(f"{code}  # !{kind}"))
    assert (finding.severity, finding.symbol) == ("break", f"vllm.core.Shape.{field}")


@pytest.mark.parametrize("code", ["a, b, c = shape()", "a, *rest = shape()", "a, b = shape()[:2]", "whole = shape()"])
def test_what_suits_the_longer_one(tmp_path, code):
    check(tmp_path, source("rows columns"), source("rows columns depth"), user(code))


def test_a_star_needs_the_other_targets_filled(tmp_path):
    code = "a, b, *rest = shape()  # !field-removed\n    a, *rest = shape()"
    check(tmp_path, source("rows columns"), source("rows"), user(code))


def test_a_renamed_field_changes_no_length(tmp_path):
    check(tmp_path, source("rows columns"), source("rows width"), user("a, b = shape()"))


def test_an_audit_counts_too(tmp_path):
    audit(tmp_path, source("rows columns"), user("a, b = shape()\n    a, b, c = shape()  # !field-removed"))
