"""An override or a patch takes the parameters that upstream now passes, and hands them on to the original."""

import ast
from dataclasses import replace
from functools import partial

from main2main.changes import BodyChanged, SignatureChanged
from main2main.rewrites.family import ancestors, calls_of, foreign_base
from main2main.rewrites.fix import Fix
from main2main.rewrites.kinds.call_arguments import release_signature, respell
from main2main.rewrites.kinds.changed_copy import changed_copy
from main2main.rewrites.learning.arguments import accepts
from main2main.rewrites.learning.precedents import Precedents
from main2main.rewrites.merging.hazards import names
from main2main.rewrites.shims.guards import rewrite_or_shim, runs_on_release
from main2main.rewrites.shims.probes import parameter_probe
from main2main.rewrites.signatures.calls import Respelled
from main2main.rewrites.signatures.declarations import declaration, default
from main2main.rewrites.signatures.meanings import reworked_helper
from main2main.rewrites.signatures.originals import calls_of_original
from main2main.rewrites.signatures.parameters import Parameters
from main2main.rewrites.signatures.patched import calls_through, rely_on_patches
from main2main.rewrites.signatures.wording import described
from main2main.rewrites.text.names import bindings, is_super, last_name, uses
from main2main.rewrites.text.source import span_of
from main2main.rewrites.unsure import Unsure
from main2main.signature import Parameter, Passing, Signature

_SHORT_ENOUGH_TO_REPEAT = 40


def override_parameters(fix: Fix, change: SignatureChanged) -> str:
    override = _Override(fix, change)
    release = None
    if runs_on_release(fix, fix.source, override.function):
        release = release_signature(fix, change, len(change.new.parameters)) or change.old
    if release is None or release.names == change.new.names:
        override.follow()
    elif override.can_suit_both():
        override.suit_both()
    else:
        override.define_twice(release)
    return str(override)


class _Override:
    """`names` maps upstream's old parameters to the definition's, which may be called something else."""

    def __init__(self, fix: Fix, change: SignatureChanged) -> None:
        self.fix, self.change, self.source, self.function = fix, change, fix.source, fix.definition()
        self.precedents = Precedents(fix, change)
        self.parameters = Parameters(self.source, self.function)
        self.own = own = Signature.of(self.function.args)
        old, new, renames = change.old, change.new, self.precedents.renames
        decorators = [last_name(getattr(each, "func", each)) for each in self.function.decorator_list]
        # A `graft` wrapper is given the original first.
        self.original = own.names[0] if "wrap" in decorators and own.names[:1] != old.names[:1] else None
        self.handing_on = list(calls_of_original(fix, self.function, change.place, self.original))
        lined_up = zip(old.positional, own.positional[self.original is not None :], strict=False)
        self.names = {its.name: ours.name for its, ours in lined_up if not (old.get(ours.name) or new.get(ours.name))}
        self.names |= {name: name for name in old.names if own.get(name)}
        self.renamed = {name: renames[name] for name in renames if self.names.get(name) == name}
        self.removed = [ours for its, ours in self.names.items() if not new.get(renames.get(its, its))]
        self.added = [
            each
            for each in new.parameters
            if not (each.variadic or own.get(each.name) or each.name in (*self.names, *renames.values()))
            and (each.required or not old.get(each.name) or any(each.name in call.new for call in self.precedents.all))
            and not self._is_absorbed(each)
        ]

    def _is_absorbed(self, parameter: Parameter) -> bool:
        """By `*args` and `**kwargs`, without moving a parameter that the definition names."""
        later = self.change.new.names[self.change.new.names.index(parameter.name) :]
        if parameter.passing is Passing.KEYWORD or self.own.takes(Passing.STAR):
            shifts = parameter.passing is not Passing.KEYWORD and any(name in self.names for name in later)
            return self.own.takes(Passing.DOUBLE_STAR) and not shifts
        return False

    def follow(self) -> None:
        """For main alone."""
        self._change_parameters()
        self._change_body()
        self._follow_callers(may_change=True)

    def can_suit_both(self) -> bool:
        """New parameters can go last if upstream passes nothing by position beyond where the two lists part."""
        old, new = ([each.name for each in side.positional] for side in (self.change.old, self.change.new))
        union = old + [name for name in new if name not in old]
        if (
            self.precedents.renames
            or self.own.takes(Passing.STAR)
            or len(self.own.positional) != len(old) + bool(self.original)
        ):
            return False
        agreed = next((index for index, name in enumerate(new) if union[index] != name), len(new))
        agreed -= len(new) - len(self.precedents.signatures[1].positional)
        calls = self.precedents.all
        return union[: len(new)] == new or (bool(calls) and all(len(each.new_call.args) <= agreed for each in calls))

    def suit_both(self) -> None:
        """Whatever only one revision passes becomes optional."""
        for name in self.removed:
            if (parameter := self.own.get(name)) and parameter.required:
                self.parameters.give_default(name, "None")
        for parameter in self.added:
            self.parameters.add(self._declaration(parameter, optional=True), parameter.passing, None)
        own = self.own.positional
        for parameter in own[next((i for i, each in enumerate(own) if each.name in self.removed), len(own)) :]:
            if parameter.required and parameter.name not in self.removed:
                self.parameters.give_default(parameter.name, "None")
        self._change_body()
        self._follow_callers(may_change=False)

    def define_twice(self, release: Signature) -> None:
        fix, source, function = self.fix, self.source, self.function
        if source.code(function).count("\n") > _SHORT_ENOUGH_TO_REPEAT:
            raise Unsure("no one signature suits the release too, and the definition is too long to have twice")
        for_main = replace(fix, job=replace(fix.job, release=None), splices=[])
        override = _Override(for_main, self.change)
        override._change_parameters()
        override._change_body()
        override._follow_callers(may_change=False)
        probe = partial(parameter_probe, fix, source, function, self.change.place, release, self.change.new)
        rewrite_or_shim(fix, source, function, [splice for _, splice in for_main.splices], probe)

    def _change_parameters(self) -> None:
        new, parameters, renames = self.change.new, self.parameters, self.precedents.renames
        for name in self.removed:
            parameters.remove(name)
        for name, other in self.renamed.items():
            parameters.rename(name, other)
            if self.precedents.is_retyped(name, other) and (theirs := new.get(other)):
                if self._own_uses(name):
                    raise Unsure(f"`{other}` is of another type than `{name}`, and the definition uses it")
                parameters.redeclare(other, self._declaration(theirs, optional=False))
        own = {renames.get(its, its): self.renamed.get(ours, ours) for its, ours in self.names.items()}
        positional = [each.name for each in parameters.signature.positional]
        parameters.reorder([own[each.name] for each in new.positional if own.get(each.name) in positional])
        previous = self.original or ""
        for parameter in new.parameters:
            if parameter in self.added:
                # Upstream always passes it, but after one of the definition's defaults it needs one too.
                earlier = parameters.signature.get(previous)
                optional = bool(earlier and not earlier.required) and parameter.passing is not Passing.KEYWORD
                parameters.add(self._declaration(parameter, optional=optional), parameter.passing, previous)
                own[parameter.name] = parameter.name
            elif (ours := self.own.get(own.get(parameter.name, ""))) and ours.required and not parameter.required:
                was = self.change.old.get(parameter.name)
                if was and was.required and (parameter.default != "None" or not self._own_uses(ours.name)):
                    parameters.give_default(ours.name, default(self.fix, self.function, self.change.place, parameter))
            previous = own.get(parameter.name, parameter.name if self.own.get(parameter.name) else previous)

    def _declaration(self, parameter: Parameter, *, optional: bool) -> str:
        self._require_free(parameter.name)
        return declaration(self.fix, self.function, self.change.place, parameter, optional=optional)

    def _require_free(self, name: str) -> None:
        if name in names([self.function]) or name in bindings(self.function):
            raise Unsure(f"the definition already uses the name `{name}` for something else")

    def _change_body(self) -> None:
        fix, source = self.fix, self.source
        if not self.parameters.changed:
            raise Unsure("it is not plain which of the definition's parameters stand for upstream's")
        fix.splice(source, self.parameters.splice(fix.job.width))
        for name in self.removed:
            if self._own_uses(name):
                raise Unsure(f"upstream no longer passes `{name}`, and the definition uses it")
        forwarded = {each.name: each.name for each in self.added}
        calls = []
        for node in self.handing_on:
            bound = isinstance(node.func, ast.Attribute) and is_super(node.func.value)
            # If a new parameter is required, no call gets through the override as it is, so the edit can spoil none.
            if bound and not any(each.required for each in self.added):
                rely_on_patches(fix, source, node, self.change)
            old, new = self.precedents.signatures if bound else (self.change.old, self.change.new)
            # The definition may have fallen behind earlier, and then so has its call.
            old = Signature(tuple(each for each in old.parameters if each.name not in forwarded))
            calls.append(Respelled(self.precedents, source, node, old, new, forwarded, self.renamed))
        for call in calls:
            respell(fix, call)
        for name, other in self.renamed.items():
            self._require_free(other)
            mentions = uses(source, name, self.function)
            outside = [each for each in mentions if not any(call.call in source.around(each) for call in calls)]
            # What it means is then up to the plugin's own callee, and upstream may have changed the twin of that.
            if any(isinstance(source.parent(each), ast.Call | ast.keyword) for each in outside):
                if not calls and (helper := reworked_helper(fix.commit, self.change.place)):
                    raise Unsure(f"`{other}` may not mean what `{name}` did: upstream's `{helper}` changed with it")
                fix.is_merge |= any(isinstance(source.parent(each), ast.Call) for each in outside)
            fix.splice(source, *(source.replacing(each, other) for each in outside))
        if calls:
            self._rely_on_parents()
        else:
            self._honour_added()

    def _honour_added(self) -> None:
        """To take an argument and ignore it would turn a loud failure into a wrong result."""
        fix, change = self.fix, self.change
        theirs = fix.job.step.new_function(change.place)[1]
        dropped = names(node for node in ast.walk(theirs) if isinstance(node, ast.Delete))
        added = [each.name for each in self.added]
        if read := (set(added) & names(theirs.body) - dropped) | self._obeyed_by_siblings():
            probe = partial(parameter_probe, fix, self.source, self.function, change.place, change.old, change.new)
            with fix.attempt():
                changed_copy(fix, BodyChanged(change.place, change.place), added, probe)
                return
            raise Unsure(f"upstream's code acts on the new `{min(read)}`, which this definition would ignore")

    def _obeyed_by_siblings(self) -> set[str]:
        """A new flag asks for another behaviour, even if the base class only declares it."""
        flags = {each.name for each in self.added if each.default in ("True", "False")}
        name = self.change.place.leaf
        files = self.fix.commit.changed(rf"def {name}\(") if flags else ()
        bodies = (each.body for _, after in files for each in after.functions.values() if each.name == name)
        return flags & names(statement for body in bodies for statement in body)

    def _rely_on_parents(self) -> None:
        """`super()` may lead to another of the plugin's overrides, which has to take the new arguments too."""
        owner = self.source.enclosing(self.function, ast.ClassDef)
        if owner and (package := foreign_base(self.fix.job, self.source, owner)):
            raise Unsure(f"the original may be that of `{package}`, which cannot be seen")
        for source, parent in ancestors(self.fix.job, self.source, owner) if owner else ():
            if method := source.functions.get(f"{parent.name}.{self.function.name}"):
                its = Signature.of(method.args)
                takes = its.takes(Passing.DOUBLE_STAR) or all(its.get(each.name) for each in self.added)
                needs = any(each.required and each.name in (*self.removed, *self.renamed) for each in its.parameters)
                if needs or not takes:
                    if not self.fix.job.finding_at(source, method):
                        raise Unsure(f"it needs the override in {source.path} to change first")
                    self.fix.relies_on.append((source, span_of(method)))

    def _own_uses(self, name: str) -> list[ast.Name]:
        """Other than to hand it to the original."""
        calls = self.handing_on
        handed = [each for call in calls for each in (*call.args, *(keyword.value for keyword in call.keywords))]
        return [each for each in uses(self.source, name, self.function) if each not in handed]

    def _follow_callers(self, *, may_change: bool) -> None:
        fix, after = self.fix, self.parameters.signature
        through = calls_through(fix, self.function, self.change.place) if self.original is None else ()
        for source, node, sure, bound in (*calls_of(fix.job, self.source, self.function), *through):
            old, new = (self.own.bound(), after.bound()) if bound else (self.own, after)
            passed, now = accepts(old, node), accepts(new, node)
            within = source.function(node)
            follows_itself = (
                within is not None and within.name == self.function.name and fix.job.finding_at(source, within)
            )
            if passed is None or follows_itself or (not sure and fix.job.finding_at(source, node)):
                continue
            renames = self.precedents.renames
            fits = now == {renames.get(name, name): value for name, value in passed.items()}
            if fits and (may_change or not any(each.required for each in self.added)):
                continue
            if not (sure and may_change):
                raise Unsure(f"the plugin's own call in {source.path} would have to change too")
            call = Respelled(self.precedents, source, node, old, new)
            fix.splice(source, call.splice(call.best()))
            fix.settles.append((source, node))

    def __str__(self) -> str:
        return described({"takes": [each.name for each in self.added], "no longer needs": self.removed})
