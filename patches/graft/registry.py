"""Declare patches, and decide when each is applied."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, Required, TypedDict, TypeVar, Unpack, overload

from graft import imports, ledger
from graft.editing import Edit
from graft.errors import PatchError, Refusal, explain
from graft.patch import Action, Patch, State, Status
from graft.targets import MISSING, Target

T = TypeVar("T")


class Terms(TypedDict, total=False):
    """What every declaration says besides its target."""

    why: Required[str]
    """The reason for the patch."""
    versions: str | Mapping[str, str] | None
    """A PEP 440 specifier on upstream, or one for each of several distributions."""
    when: Callable[[], object] | None
    """A further condition, asked once the target's module is imported."""
    until: str | None
    """What retires the patch, such as the URL of an upstream issue."""


class Registry:
    """The patches of one plugin. Declaring them changes nothing until `activate()`."""

    def __init__(self, name: str, upstream: str = "vllm", version: str | None = None) -> None:
        self.name, self.upstream, self.version = name, upstream, version
        self._states: dict[Patch, tuple[State, str]] = {}
        self._by_module: dict[str, list[Patch]] = {}
        self._active = False
        self._diagnosing = False

    def __repr__(self) -> str:
        return f"<Registry {self.name!r} of {len(self._states)} patches>"

    @property
    def active(self) -> bool:
        return self._active

    @overload
    def replace(self, target: str, **terms: Unpack[Terms]) -> Callable[[T], T]: ...
    @overload
    def replace(self, target: str, *, by: object, **terms: Unpack[Terms]) -> None: ...
    def replace(self, target: str, *, by: object = MISSING, **terms: Unpack[Terms]) -> Callable[[T], T] | None:
        """Put the decorated object, or `by`, in the target's place. A `by` of "module:name" is imported when needed."""
        return self._declare_by(Action.REPLACE, target, by, terms)

    @overload
    def wrap(self, target: str, **terms: Unpack[Terms]) -> Callable[[T], T]: ...
    @overload
    def wrap(self, target: str, *, by: object, **terms: Unpack[Terms]) -> None: ...
    def wrap(self, target: str, *, by: object = MISSING, **terms: Unpack[Terms]) -> Callable[[T], T] | None:
        """Send the target's calls through the decorated function, or `by`, which gets the original first."""
        return self._declare_by(Action.WRAP, target, by, terms)

    def edit(self, target: str, *, old: str, new: str, **terms: Unpack[Terms]) -> None:
        """Change the one expression or statement `old` in the target's body to `new`."""
        self._declare(Action.EDIT, target, lambda: Edit(old, new), terms, _caller(2))

    def activate(self) -> None:
        """Patch what is loaded now, and the rest as it is imported. If this raises, no patch is left applied."""
        with ledger.lock:
            if self._active:
                return
            self._active = True
        try:
            self._start(list(self._states))
        except BaseException:
            self._stop(keep=State.FAILED)
            raise

    def revert(self) -> None:
        """Restore every name that was patched, and stop patching imports."""
        self._stop()

    def status(self) -> list[Status]:
        """One record a patch, in the order of declaration."""
        idle = {} if self._active else self._rule_out(self._states)
        records = []
        for patch, (state, reason) in list(self._states.items()):
            if state is State.PENDING and patch in idle:
                state, reason = idle[patch][0], idle[patch][1]
            elif state is State.PENDING and self._active:
                with suppress(Exception):  # it may not be answerable yet
                    state, reason = (state, reason) if _wanted(patch) else _UNWANTED
            elif state is State.APPLIED and ledger.overwritten(patch):
                state, reason = State.FAILED, "other code has since assigned to the target"
            terms = patch.why, patch.versions, patch.until, patch.declared
            records.append(Status(self.name, str(patch.target), patch.action, state, reason, *terms))
        return records

    def diagnose(self) -> list[Status]:
        """Import every target and apply what applies. A failure is reported, not raised, and nothing stays pending."""
        self._diagnosing = True
        try:
            self.activate()
            for module, patches in list(self._by_module.items()):
                try:
                    if any(record is State.PENDING for record, _ in map(self._states.__getitem__, patches)):
                        imports.load(module)
                except Exception as error:
                    self._settle(patches, unimportable=Refusal(f"{module} cannot be imported: {explain(error)}"))
            return self.status()
        finally:
            self._diagnosing = False

    def _declare_by(self, action: Action, target: str, by: object, terms: Terms) -> Callable[[T], T] | None:
        place = _caller(3)
        if by is not MISSING:
            self._declare(action, target, lambda: Target.parse(by) if isinstance(by, str) else by, terms, place)
            return None

        def decorate(payload: T) -> T:
            self._declare(action, target, lambda: payload, terms, place)
            return payload

        return decorate

    def _declare(
        self, action: Action, target: str, payload: Callable[[], Any], terms: Terms, place: tuple[str, str]
    ) -> None:
        wanted = terms.get("versions") or {}
        versions = {self.upstream: wanted} if isinstance(wanted, str) else dict(wanted)
        patch = Patch(
            action,
            Target.parse(target),
            payload(),
            terms["why"],
            versions,
            terms.get("when"),
            terms.get("until"),
            *place,
        )
        self._states[patch] = _INACTIVE
        self._by_module.setdefault(patch.target.module, []).append(patch)
        if self._active:
            self._start([patch])

    def _rule_out(self, patches: Iterable[Patch]) -> dict[Patch, tuple[State, str]]:
        """The patches whose fate is known without importing their targets."""
        globs = [glob.strip() for glob in os.environ.get("GRAFT_DISABLE", "").split(",") if glob.strip()]
        installed = None
        fates = {}
        for patch in patches:
            if any(fnmatchcase(str(patch.target), glob) for glob in globs):
                fates[patch] = State.SKIPPED, "disabled by GRAFT_DISABLE"
            elif patch.versions:
                from graft.versions import Installed

                installed = installed or Installed(self.upstream, self.version)
                try:
                    if mismatch := installed.mismatch(patch.versions):
                        fates[patch] = State.SKIPPED, mismatch
                except Refusal as error:
                    fates[patch] = State.FAILED, str(error)
        return fates

    def _start(self, patches: list[Patch]) -> None:
        fates = self._rule_out(patches)
        for patch in patches:
            self._states[patch] = fates.get(patch, (State.PENDING, f"{patch.target.module} is not imported yet"))
        self._fail({patch: Refusal(reason) for patch, (state, reason) in fates.items() if state is State.FAILED})
        patches = [patch for patch in patches if patch not in fates]
        for module in {patch.target.module for patch in patches}:
            imports.watch(module, self._imported)
        self._settle(patches)

    def _stop(self, keep: State | None = None) -> None:
        with ledger.lock:
            self._active = False
            for module in self._by_module:
                imports.unwatch(module, self._imported)
            ledger.detach(reversed(self._states))
            self._states.update({patch: _INACTIVE for patch, (state, _) in self._states.items() if state is not keep})

    def _imported(self, module: str, since: Sequence[str]) -> None:
        self._settle(self._by_module[module], since)

    def _settle(self, patches: list[Patch], since: Sequence[str] = (), unimportable: Refusal | None = None) -> None:
        """Apply those of the patches whose modules are ready: all of them, or none."""
        payloads: dict[Patch, Any] = {}
        errors: dict[Patch, Exception] = {}
        waiting: dict[str, list[Patch]] = {}
        for patch in patches:
            module = patch.target.module
            if self._states[patch][0] is State.SKIPPED or not self._active:
                continue
            if imports.unfinished(module):
                waiting.setdefault(module, []).append(patch)
            elif unimportable or sys.modules.get(module) is not None:
                try:
                    if not _wanted(patch):
                        self._states[patch] = _UNWANTED
                    elif unimportable:
                        errors[patch] = unimportable
                    else:
                        payloads[patch] = patch.payload.load() if isinstance(patch.payload, Target) else patch.payload
                except Exception as error:
                    if blocker := imports.blocker(error):
                        waiting.setdefault(blocker, []).append(patch)
                    else:
                        errors[patch] = error
        with ledger.lock:
            if not self._active:
                return
            errors |= ledger.attach(payloads, since)
            if errors and not self._diagnosing:
                ledger.detach(patch for patch in payloads if self._states[patch][0] is not State.APPLIED)
            else:
                self._states.update(dict.fromkeys(payloads, (State.APPLIED, "")))
        self._fail(errors)
        for module, rest in waiting.items():
            self._states.update(dict.fromkeys(rest, (State.PENDING, f"{module} is still being imported")))
            imports.after(module, lambda rest=rest: self._settle(rest))

    def _fail(self, errors: Mapping[Patch, Exception]) -> None:
        self._states.update({patch: (State.FAILED, explain(error)) for patch, error in errors.items()})
        if errors and not self._diagnosing:
            first, *others = (PatchError(str(p.target), explain(error), p.declared) for p, error in errors.items())
            for other in others:
                first.add_note(str(other))
            cause = next(iter(errors.values()))
            raise first from (None if isinstance(cause, Refusal) else cause)


_INACTIVE = State.PENDING, "the registry is not active"
_UNWANTED = State.SKIPPED, "its `when` is false"


def _wanted(patch: Patch) -> bool:
    return patch.when is None or bool(patch.when())


def _caller(depth: int) -> tuple[str, str]:
    frame = sys._getframe(depth)
    return frame.f_globals.get("__name__", ""), f"{frame.f_code.co_filename}:{frame.f_lineno}"
