"""Random programs, in all of Python's grammar and in the words that the analysis looks for, never crash it."""

import functools
import random
import re
import sys
import textwrap

from main2main.findings import Kind
from tests.main2main.repos import make_plugin, make_upstream, project

# A capital is a hole, which any form of its own lines fills. B is a block of S and C, and A an E that ends the descent.
GRAMMAR = r"""
N  a; b; self; cls; Base; Sub; f; g; vllm; core; patch; patches; mock; sys; TYPE_CHECKING; Optional; Literal; list; type
W  m; gone; __init__; __version__; __dict__; f; Base; core; object; dict; items; get; wrap; edit; modules; parameters
F  getattr; setattr; hasattr; isinstance; super; dict; enumerate; import_module; partial; cast; replace; has
F  N; N; N; N; mock.patch.object; patches.replace; patches.wrap; self.register_buffer
A  N; N; N; N; N; N; N; N; N; N; N; N; F; F; F; None; (1); ...; (); {}; b''; vllm.core.Base; Base()
A  ''; '.'; ':'; 'W'; 'W'; 'vllm'; 'vllm.'; 'vllm.core'; 'vllm.core.W'; 'vllm.core:Base.W'; 'vllm..a'; '0.1'; '('
E  E.W; E.W; E.W; E.W; F(); F(E); F(E); F(E, E); F(E, E); F(E, E); F(E, E, E); F(E, E, E); F(*E, **E); E(); E.W(E, W=E)
E  E[E]; E[E:E, *E]; (E + E); (E | E); (not E); (E and E); (E or E); (E if E else E); (E < E); (E is None); (E in E)
E  (E == E != E); [E, *E]; (E, E); {E: E, **E}; {E}; (lambda P: E); (N := E); (await E); (yield); f'{N!r:{N}}'
E  t'{N!r:{N}}'; [E for T in E if E]; {E: E for T in E}; (E for T in E for T in E)
T  N; N; E.W; E[E]; (T, T); [T, *N]; ()
P  self; ; self, a, b=E; cls, /, *a, b, **g; *, a=E
S  E; E; T = E; T = T = E; N: E = E; E.W: E; N += E; del N; return E; return; raise E from E; assert E, E; global N
S  import vllm.core as N; from vllm.core import W as N; from . import N; from ... import *; from vllm import *
C  def W(P) -> E:\nB; def W(P):\nB; @E\nasync def N(P):\nB; class N(E, W=E):\nB; @E\nclass Sub(Base):\nB
C  if E:\nB; if E:\nB\nelif E:\nB\nelse:\nB; for T in E:\nB\nelse:\nB; while E:\nB; with E as T, E:\nB
C  try:\nB\nexcept ImportError as N:\nB; try:\nB\nexcept:\nB\nfinally:\nB; try:\nB\nexcept* E:\nB
C  try:\nB\nexcept N, N:\nB; def N[a: E = E](P):\nB; class N[a](E):\nB
S  type N[a] = E
C  match E:\n case [N, *_] | {1: N, **b} | N(W=N) if E:\nB
"""
if sys.version_info >= (3, 15):
    GRAMMAR += """\
E  [*E for T in E]; {**E for T in E}
S  lazy import vllm.core as N; lazy from vllm.core import W as N
"""
HEADER = """\
import sys, vllm.core
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import *
from unittest import mock
from unittest.mock import patch
from graft import Registry, has
from vllm import core
from vllm.core import Base, f
patches = Registry("toy")
"""
OLD = "def f(a, b=1): return a, b\nclass Base:\n    gone = 1\n    def __init__(self): ...\n    def m(self, a): f(a)\n"
NEW = "def f(a): return a\nclass Base:\n    def __init__(self, a): self.b = a\n    def m(self, b, a): f(b)\n"


@functools.cache
def forms(hole):
    lines = (line[3:] for line in GRAMMAR.splitlines() if line.startswith(hole))
    return [form.replace(r"\n", "\n") for line in lines for form in line.split("; ")]


def fill(hole, chance, depth):
    if hole == "B":
        holes = chance.choices("SSC" if depth > 2 else "S", k=chance.randint(1, 4))
        return textwrap.indent("\n".join(fill(each, chance, depth) for each in holes), "  ")
    if hole == "E" and (depth <= 0 or chance.random() < 0.4):
        hole = "A"
    below = depth - 1 if hole == "C" else min(depth, 3) - 1
    return re.sub(r"\b[A-Z]\b", lambda match: fill(match[0], chance, below), chance.choice(forms(hole)))


def program(seed):
    chance = random.Random(seed)
    return HEADER + "".join(f"{fill(hole, chance, 5)}\n" for hole in "SSCSCS")


def test_check_and_audit_answer(tmp_path):
    upstream = make_upstream(tmp_path, {"vllm/core.py": OLD})
    plugin = make_plugin(tmp_path, {f"vllm_toy/seed_{seed}.py": program(seed) for seed in range(200)}, upstream)
    upstream.commit({"vllm/core.py": NEW})
    opened = project(plugin, upstream)
    findings = opened.analyzer.check(opened.plugin, opened.start, opened.target)
    findings += opened.analyzer.audit(opened.plugin, opened.target)
    assert findings
    assert Kind.UNPARSABLE not in {finding.kind for finding in findings}
