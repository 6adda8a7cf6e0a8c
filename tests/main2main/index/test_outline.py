"""The outline against Python's own parser."""

import ast
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from main2main.index import outline
from main2main.index.definitions import Class, Function, Module

PIECES = [
    "a = 1\n",
    "a = [\n1,\n2]\n",
    "a = 1 + \\\n2\n",
    "a = '('  # [ ''' \"\n",
    'a = """\ndef hidden(): (\n"""\n',
    "a = r'\\'' + \"'''\"\n",
    "a = (b\n@ c)\n",
    "\n",
    "# def commented(:\n",
    "if a:\n    pass\nelse:\n    pass\n",
    "try:\n    pass\nexcept A:\n    pass\nfinally:\n    pass\n",
    "def f(): ...\n",
    "@one(\nx)\n# between\n@two\nasync def g(\n    a={1: 2},\n    b=lambda:\n    3,\n) -> 'x:':  # note:\n    pass\n",
    "class A: b = 1\n",
    "class B(\n    A,\n):\n\tdef m(self):\n\t\tself.x = '''\n\tdef n(self): ...\n'''\n# aside\n\tc = 1\n",
    "elsewhere = 1\n",
    '@one("""\ndef hidden(): ...\n""")\ndef\th(): ...\n',
]


def agrees(module_or_class, body):
    parsed = {
        node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    }
    assert module_or_class.definitions.keys() == parsed.keys()
    for name, definition in module_or_class.definitions.items():
        if isinstance(definition, Class):
            agrees(definition, parsed[name].body)
        else:
            assert isinstance(definition, Function)
            assert ast.dump(definition.header.args) == ast.dump(definition.node.args)
            assert definition.header.name == name


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_pieces_are_whole_statements(source):
    pieces = outline.statements(source)
    assert "".join(pieces) == source
    assert [ast.dump(node) for piece in pieces for node in outline.parse(piece)] == [
        *map(ast.dump, ast.parse(source).body)
    ]
    agrees(Module("m", source, ""), ast.parse(source).body)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    st.lists(st.sampled_from([*"\n\"'\\#()[]@: \ta", "def ", "class ", '"""', "self.", " = "]), max_size=30).map(
        "".join
    )
)
def test_any_text_can_be_asked_about(text):
    module = Module("m", text, "")
    assert module.names <= {word for word in module.names if word in text}
    assert all(function.signature is not None for function in module.functions())


@pytest.mark.parametrize("name", ["typing", "argparse", "dataclasses", "_pydecimal", "tokenize", "enum"])
def test_the_standard_library(name):
    source = Path(sysconfig.get_path("stdlib"), f"{name}.py").read_text()
    agrees(Module(name, source, ""), ast.parse(source).body)
