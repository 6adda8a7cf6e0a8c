"""Declare patches, and decide when each is applied."""

import dataclasses
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NoReturn, Unpack, overload

from graft import imports, ledger
from graft.editing import Edit
from graft.errors import PatchError, Refusal, explain
from graft.patch import Action, Patch, State, Status, Terms
from graft.targets import MISSING, Target, package_of

type Standing = tuple[State, str]

_INACTIVE = State.PENDING, "not active in this process"
_UNIMPORTED = State.PENDING, "its module is not imported yet"
_UNWANTED = State.SKIPPED, "its `when` is false"


class Registry:
    """The patches of one plugin. Declaring them changes nothing until `activate()`.

    `upstream` is the distribution that a patch's `versions` is about, and `version` overrides its detection.
    """

    _tolerant = False
    """Whether a failure is only recorded. `diagnose` sets it for all registries, as its imports can activate any."""

    def __init__(self, name: str, upstream: str = "vllm", version: str | None = None) -> None:
        self.name, self.upstream, self.version = name, upstream, version
        self.home = _caller()[0]
        self._standing: dict[Patch, Standing] = {}
        self._by_module: dict[str, list[Patch]] = {}
        self._live: set[Patch] = set()
        """The patches that nothing has ruled out since activation."""
        self._active = False
        self._activating: set[int] = set()

    def __repr__(self) -> str:
        return f"<Registry {self.name!r} of {len(self._standing)} patches>"

    def __reduce__(self) -> tuple[Any, ...]:
        from graft.processes import Address

        address = Address.of(self)
        if address.name is None:
            raise TypeError(f"{self!r} is not a global of {self.home}, so another process cannot find it")
        return Address.find, (address,)

    @property
    def active(self) -> bool:
        return self._active

    @property
    def patches(self) -> list[Patch]:
        return list(self._standing)

    @overload
    def replace[T](self, target: str, **terms: Unpack[Terms]) -> Callable[[T], T]: ...
    @overload
    def replace(self, target: str, *, by: object, **terms: Unpack[Terms]) -> None: ...
    def replace[T](self, target: str, *, by: object = MISSING, **terms: Unpack[Terms]) -> Callable[[T], T] | None:
        """Put the decorated object, or `by`, in the target's place. A `by` of "module:name" is imported when needed."""
        return self._declare(Action.REPLACE, target, by, terms)

    @overload
    def wrap[T](self, target: str, **terms: Unpack[Terms]) -> Callable[[T], T]: ...
    @overload
    def wrap(self, target: str, *, by: object, **terms: Unpack[Terms]) -> None: ...
    def wrap[T](self, target: str, *, by: object = MISSING, **terms: Unpack[Terms]) -> Callable[[T], T] | None:
        """Send the target's calls through the decorated function, or `by`, which gets the original first."""
        return self._declare(Action.WRAP, target, by, terms)

    def edit(self, target: str, *, old: str, new: str, **terms: Unpack[Terms]) -> None:
        """Change the one expression or statement `old` in the target's body to `new`."""
        self._declare(Action.EDIT, target, Edit(old, new), terms)

    def activate(self) -> None:
        """Patch what is loaded now, and the rest as it is imported. If this raises, no patch is left applied."""
        from graft import processes

        thread = threading.get_ident()
        with ledger.lock:
            # A second thread joins in. It must not return early, and waiting could deadlock with an import.
            if thread in self._activating or (self._active and not self._activating):
                return
            self._active = True
            self._activating.add(thread)
        try:
            self._forget_failure()
            self._start(self.patches)
            processes.pass_on(self)
        except BaseException:
            self._stop(keep=State.FAILED)
            raise
        finally:
            self._activating.discard(thread)

    def revert(self) -> None:
        """Restore every name that was patched, and stop patching imports."""
        from graft import processes

        self._stop()
        self._forget_failure()
        processes.withhold(self)

    def status(self) -> list[Status]:
        """One record a patch, in the order of declaration."""
        ruled_out = self._rule_out(patch for patch in self.patches if patch not in self._live)
        records = []
        for patch, recorded in list(self._standing.items()):
            state, reason = self._standing_now(patch, recorded, ruled_out.get(patch))
            terms = patch.why, patch.versions, patch.until, patch.declared
            records.append(Status(self.name, str(patch.target), patch.action, state, reason, *terms))
        return records

    def diagnose(self) -> list[Status]:
        """Import every target and apply what applies. A failure is reported, not raised, and nothing stays pending."""
        Registry._tolerant = True
        try:
            self.activate()
            for module, patches in list(self._by_module.items()):
                if pending := [patch for patch in patches if self._standing[patch][0] is State.PENDING]:
                    try:
                        imports.load(module)
                    except Exception as error:
                        self._apply_ready(pending, obstacle=Refusal(f"{module} cannot be imported: {explain(error)}"))
                    else:  # a namespace package, say, runs no code and so calls no watcher
                        self._apply_ready([patch for patch in pending if self._standing[patch][0] is State.PENDING])
            return self.status()
        finally:
            Registry._tolerant = False

    def _declare[T](self, action: Action, target: str, by: object, terms: Terms) -> Callable[[T], T] | None:
        module, place = _caller()
        try:
            bare = Patch.declare(action, target, terms, self.upstream, module, place)
            by = Target.parse(by) if isinstance(by, str) else by
        except Refusal as error:
            self._raise(PatchError(target, str(error), place))
        # It stands without a payload until it gets one, so that a forgotten `@` is a failure too.
        self._standing[bare] = _INACTIVE

        def add(payload: Any) -> Any:
            patch = dataclasses.replace(bare, payload=payload)
            self._standing.pop(bare, None)
            self._standing[patch] = _INACTIVE
            self._by_module.setdefault(patch.target.module, []).append(patch)
            if self._active:
                self._start([patch])
            return payload

        if by is MISSING:
            return add
        add(by)
        return None

    def _standing_now(self, patch: Patch, recorded: Standing, ruled_out: Standing | None) -> Standing:
        """What was recorded, unless more can be told by now."""
        state, _ = recorded
        if state is State.APPLIED and ledger.overwritten(patch):
            return State.FAILED, "other code has since assigned to the target"
        if state is State.PENDING and ruled_out:
            return ruled_out
        if recorded == _UNIMPORTED and imports.whole(patch.target.module):
            return State.FAILED, "its module was loaded in a way that passes no import hook"
        if state is State.PENDING and self._active:
            with suppress(Exception):  # `when` need not have an answer before the target is imported
                return recorded if patch.is_wanted() else _UNWANTED
        return recorded

    def _rule_out(self, patches: Iterable[Patch]) -> dict[Patch, Standing]:
        """The patches whose outcome is known without importing their targets."""
        globs = [glob.strip() for glob in os.environ.get("GRAFT_DISABLE", "").split(",") if glob.strip()]
        installed = None
        outcomes = {}
        for patch in patches:
            if any(fnmatchcase(str(patch.target), glob) for glob in globs):
                outcomes[patch] = State.SKIPPED, "disabled by GRAFT_DISABLE"
            elif patch.payload is MISSING:  # the definition under the decorator may itself have led here
                state = State.PENDING if imports.unfinished(patch.module) else State.FAILED
                outcomes[patch] = state, f"the {patch.action} was given nothing: write `@` before it, or pass `by`"
            elif patch.versions:
                if installed is None:
                    from graft.versions import Installed

                    installed = Installed(self.upstream, self.version)
                try:
                    if mismatch := installed.mismatch(patch.versions):
                        outcomes[patch] = State.SKIPPED, mismatch
                except Refusal as error:
                    outcomes[patch] = State.FAILED, str(error)
        return outcomes

    def _start(self, patches: list[Patch]) -> None:
        outcomes = self._rule_out(patches)
        for patch in patches:
            self._standing[patch] = outcomes.get(patch, _UNIMPORTED)
        self._fail({patch: Refusal(reason) for patch, (state, reason) in outcomes.items() if state is State.FAILED})
        live = [patch for patch in patches if patch not in outcomes]
        self._live.update(live)
        for module in dict.fromkeys(patch.target.module for patch in live):
            imports.watch(module, self._imported)
        self._apply_ready(live)

    def _stop(self, keep: State | None = None) -> None:
        with ledger.lock:
            self._active = False
            self._live.clear()
            for module in self._by_module:
                imports.unwatch(module, self._imported)
            ledger.detach(reversed(self._standing))
            self._standing |= {patch: _INACTIVE for patch, (state, _) in self._standing.items() if state is not keep}

    def _imported(self, module: str) -> None:
        self._apply_ready(self._by_module[module], fresh=module)

    def _apply_ready(self, patches: list[Patch], fresh: str | None = None, obstacle: Refusal | None = None) -> None:
        """Apply those of the patches whose modules are ready: all of them, or none."""
        payloads: dict[Patch, Any] = {}
        errors: dict[Patch, Exception] = {}
        waiting: dict[str, list[Patch]] = {}
        for patch in [patch for patch in patches if patch in self._live]:
            module = patch.target.module
            if imports.unfinished(module):
                waiting.setdefault(module, []).append(patch)
            elif obstacle or imports.whole(module):
                try:
                    if not patch.is_wanted():
                        self._standing[patch] = _UNWANTED
                        self._live.discard(patch)
                    elif obstacle:
                        errors[patch] = obstacle
                    else:
                        payloads[patch] = patch.load()
                except Exception as error:
                    if blocker := imports.blocker(error):
                        waiting.setdefault(blocker, []).append(patch)
                    else:
                        errors[patch] = error
        with ledger.lock:
            if not self._active:
                return
            errors |= ledger.attach(payloads, fresh)
            if errors and not self._tolerant:
                ledger.detach(patch for patch in payloads if self._standing[patch][0] is not State.APPLIED)
            else:
                self._standing |= dict.fromkeys(payloads, (State.APPLIED, ""))
        self._fail(errors)
        for module, rest in waiting.items():
            self._standing |= dict.fromkeys(rest, (State.PENDING, f"{module} is still being imported"))
            imports.after(module, partial(self._apply_ready, rest))

    def _fail(self, errors: Mapping[Patch, Exception]) -> None:
        self._standing |= {patch: (State.FAILED, explain(error)) for patch, error in errors.items()}
        if errors and not self._tolerant:
            first, *others = (PatchError(str(p.target), explain(error), p.declared) for p, error in errors.items())
            for other in others:
                first.add_note(str(other))
            self._raise(first, next(iter(errors.values())))

    def _raise(self, error: PatchError, cause: Exception | None = None) -> NoReturn:
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
        if "vllm" in map(package_of, (*self._by_module, *callers)):
            from graft import vllm_gates

            vllm_gates.shut(self, error)
        raise error from (None if isinstance(cause, Refusal) else cause)

    def _forget_failure(self) -> None:
        if vllm_gates := sys.modules.get("graft.vllm_gates"):
            vllm_gates.reopen(self)


def _caller() -> tuple[str, str]:
    """The module and the `file:line` of the code that called into this one."""
    frame = sys._getframe(1)
    while frame.f_globals is globals() and frame.f_back:
        frame = frame.f_back
    return frame.f_globals.get("__name__", ""), f"{frame.f_code.co_filename}:{frame.f_lineno}"
