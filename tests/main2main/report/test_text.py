from click import unstyle

from main2main.outcome import Edit, Outcome, Step
from main2main.report import Basis, Survey, text
from main2main.report.forms import old_and_new
from main2main.upstream import Revision
from tests.main2main.report.samples import BASIS, END, HOSTILE, OUTCOME, SURVEY, finding, outcome_saying

CHECK = """\
vllm_toy across vLLM aaaaaaaa → eeeeeeee
Pin: vllm_commit.txt. Release: ffffffff (v0.18.0).

bbbbbbbb [Core] Rename the loader (#101)

  break  `load` is now `load_model`. [symbol-renamed]
         vllm_toy/a.py:3
         vllm_toy/b.py:9
         - load()
         + load_model()
         → Use the new name.

  break  `load` is now `load_model`. [symbol-renamed]
         vllm_toy/c.py:3
         - load()
         + load_model()
         Accepted: never imported

cccccccc Tune the scheduler (#102)

  drift  `step` changed. [body-drift]
         vllm_toy/a.py:1  in Runner.step
               b
         -     c
         +     d
         → Merge it.

Found 2 breaks, 1 drift, 1 accepted."""


def test_findings_are_grouped_by_cause_with_breaks_first():
    assert unstyle(text.survey(SURVEY, BASIS)) == CHECK


def test_a_long_form_shows_what_differs():
    names = ", ".join(f"parameter_{number}" for number in range(9))
    changed = finding(old=f"f(self, {names}, a, last)", new=f"f(self, {names}, b, last)")
    assert old_and_new(changed) == ["- f(self, …, parameter_8, a, last)", "+ f(self, …, parameter_8, b, last)"]
    assert old_and_new(finding(old="", new="line\n" * 100))[-1] == "  … 84 more lines"


def test_a_clean_audit_is_three_lines():
    report = unstyle(text.survey(Survey((), None, END), Basis("vllm_toy", None, None)))
    assert report == "vllm_toy on vLLM eeeeeeee\nPin: none used. Release: none.\n\nFound no break."


def test_a_sync_tells_steps_edits_shims_open_items_and_verification():
    report = unstyle(text.outcome(OUTCOME, BASIS))
    for line in (
        "  aaaaaaaa → bbbbbbbb       12      1      1  passed    11111111",
        "    vllm_toy/a.py:3  load becomes load_model",
        "    vllm.m.load: renamed after 0.18.0",
        "         Not rewritten: the merge conflicts",
        "Verification fails from cccccccc Tune the scheduler (#102)",
        "The fixer's work was dropped.",
        "Reached eeeeeeee: 2 steps, 1 edit, 1 shim. Left open: no break, 1 drift. Verification failed.",
    ):
        assert line in report.splitlines()
    assert "passed at 1 step and failed at 1 step. It was not run on the release" in report


def test_from_pypi_steps_are_counted_in_releases():
    start, end = (Revision(f"v{version}", f"refs/{version}", release=version) for version in ("0.1.0", "0.2.0"))
    report = text.outcome(Outcome(start, end, end, steps=(Step(start, end, 1),)), BASIS)
    assert "Releases" in report and "Commits" not in report


def test_the_same_edit_on_many_lines_is_told_once():
    step = Step(END, END, 1, tuple(Edit(finding(line=line), "renames") for line in range(1, 9)))
    report = unstyle(text.outcome(Outcome(END, END, END, steps=(step,)), BASIS))
    assert "    vllm_toy/a.py:1, 2, 3, 4, 5 and 3 more  renames" in report.splitlines()


def test_text_from_upstream_cannot_steer_the_terminal():
    assert "\x1b[2J" not in text.outcome(outcome_saying(HOSTILE), BASIS)
