import pytest

from main2main.configuration import load
from main2main.errors import BadInput
from main2main.settings import Settings


def configured(folder, text, **flags):
    (folder / "pyproject.toml").write_bytes(text if isinstance(text, bytes) else f"[tool.main2main]\n{text}".encode())
    return load({"plugin": folder, **flags})


def test_a_plugin_needs_no_configuration(tmp_path):
    assert load({"plugin": tmp_path}) == configured(tmp_path, b"[project]\nname = 'toy'") == Settings(plugin=tmp_path)


def test_flags_overrule_the_file(tmp_path):
    text = "from = 'a'\nto = 'b'\nkeep-going = true\ndry_run = true\npin-also = ['docs/conf.py']"
    expected = Settings(plugin=tmp_path, start="a", to="c", dry_run=True, pin_also=("docs/conf.py",))
    assert configured(tmp_path, text, to="c", keep_going=False) == expected


def test_a_bom_and_crlf_change_nothing(tmp_path):
    assert configured(tmp_path, b"\xef\xbb\xbf[tool.main2main]\r\n\r\nto = 'b'\r\n").to == "b"


def test_paths_in_the_file_are_relative_to_it(tmp_path, monkeypatch):
    assert configured(tmp_path, "upstream = '../vllm'").upstream == str(tmp_path / "../vllm")
    assert configured(tmp_path, "upstream = 'pypi'").upstream == "pypi"
    configured(tmp_path, "plugin = 'plugins/toy'")
    monkeypatch.chdir(tmp_path)
    assert load({}).plugin.resolve() == tmp_path / "plugins/toy"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("relase = 'v1'", "unknown key 'relase'.*did you mean 'release'"),
        ("start = 'v1'", "unknown key 'start'"),
        ("release = 0.18", "release .* must be a string"),
        ("verify = ' '", "verify .* not empty"),
        ("keep-going = 'yes'", "must be true or false"),
        ("keep-going = true\nkeep_going = false", "twice"),
        ("pin-also = 'conf.py'", "must be a list of strings"),
        ("format = 'xml'", "must be one of text, json"),
        ("title = '{sha}'", "title may use only"),
        ("commit-subject = '{to'", "commit-subject may use only"),
        ("guard = 'is({release'", "guard must be a Python expression"),
        ("to = v1", r"pyproject\.toml: .*line 2"),
        (b"tool.main2main = 1", "must be a table"),
        ("[tool.main2main]".encode("utf-16"), "not UTF-8"),
    ],
)
def test_refuses(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        configured(tmp_path, text)
