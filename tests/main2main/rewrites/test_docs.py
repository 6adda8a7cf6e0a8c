from pathlib import Path

from main2main.rewrites import kinds


def test_every_kind_of_rewrite_is_documented():
    manual = (Path(__file__).parents[3] / "docs/rewrites.md").read_text()
    names = [path.stem for path in Path(kinds.__file__).parent.glob("[a-z]*.py")]
    assert names
    assert [name for name in names if f"| `{name}` |" not in manual] == []
