"""Every patched name in the process, whichever registry patched it. Puts patches on and takes them off, in batches."""

import abc
import gc
import os
import threading
from collections.abc import Collection, Iterable, Mapping
from types import FunctionType
from typing import Any

from graft import aliases, kernels, pytorch, schemas
from graft.descriptors import undress
from graft.errors import Refusal
from graft.functions import duplicate
from graft.patch import Action, Patch
from graft.sites import Site, is_definition
from graft.targets import Target, package_of, stored

# Nothing of the user's is imported while this is held, so it cannot deadlock with a module's import lock.
lock = threading.RLock()
if hasattr(os, "fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

_sites_of: dict[Patch, list[Site]] = {}
"""A patch has more than one site once its module has been reloaded."""
_by_name: dict[tuple[int, str], Site] = {}
_by_object: dict[int, Site] = {}
"""Two targets are one site if they name the same function or class, before or after it is patched."""
_by_alias: dict[tuple[str, str], Site] = {}
"""Which site a global follows, for when one class has replaced several."""


def attach(payloads: Mapping[Patch, Any], fresh: str | None = None) -> dict[Patch, Exception]:
    """Apply each patch that can be applied, and return what stopped the others.

    `fresh` names the targets' module if it has only just run.
    """
    errors: dict[Patch, Exception] = {}
    added: dict[Patch, Site] = {}
    with lock:
        # Classes before their methods, so that a method is patched on the class that stays.
        for patch in sorted(payloads, key=lambda patch: patch.target.qualname.count(".")):
            try:
                site = _site_for(patch.target)
                if patch not in site.patches:
                    _add(site, patch, payloads[patch])
                    added[patch] = site
            except Exception as error:
                errors[patch] = error
        try:
            _spread(dict.fromkeys(added.values()), fresh)
        except Exception as error:
            detach(added)
            for patch in added:  # one by one, to find which is to blame
                errors |= attach({patch: payloads[patch]}) if len(added) > 1 else {patch: error}
    return errors


def detach(patches: Iterable[Patch]) -> None:
    with lock:
        changed: dict[Site, None] = {}
        for patch in patches:
            for site in reversed(_sites_of.pop(patch, ())):
                del site.patches[patch]
                changed[site] = None
        for site in changed:
            _rebuild(site)
        _spread(changed)


def overwritten(patch: Patch) -> bool:
    """Whether other code has since put something in the target's place that does not call the patch."""
    site = _sites_of[patch][-1] if patch in _sites_of else None
    if site is None or site.intact:
        return False
    assigned = undress(stored(site.owner, site.name))[0]
    return id(undress(site.current)[0]) not in map(id, _callees(assigned))


def _callees(value: Any) -> list[object]:
    """Wherever a hand-written patch may keep the function that it calls."""
    found = [getattr(value, "__wrapped__", None), getattr(value, "func", None)]
    if isinstance(value, FunctionType):
        found += map(value.__globals__.get, value.__code__.co_names)
        found += gc.get_referents(*value.__closure__ or ())  # reading an empty cell would raise
        found += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    return found


def _site_for(target: Target) -> Site:
    owner, value = target.locate()
    site = _by_name.get((id(owner), target.name))
    if site and site.intact:
        return site
    site = _by_object.get(id(value))
    if site and is_definition(target, owner, site.original):
        return site
    return Site(target, owner, value)


def _add(site: Site, patch: Patch, payload: Any) -> None:
    if site.in_module and isinstance(payload, FunctionType | type) and payload.__qualname__.isidentifier():
        site.bystanders.add((payload.__module__, payload.__name__))  # under a decorator, it is not bound there yet
    if patch.action is Action.REPLACE and type(payload) is FunctionType:
        # A function that also serves elsewhere is copied, so that its aliases here can be told from those there.
        # So is a method under another name, since a bound method pickles by its function's.
        elsewhere = id(payload) in _by_object or package_of(payload.__module__) == package_of(site.target.module)
        if elsewhere or (site.in_class and payload.__name__ != site.name):
            payload = duplicate(payload)
    if isinstance(site.original, type):
        _refuse_orphans(site.original, payload, patch)
    site.patches[patch] = payload
    try:
        _rebuild(site)
    except Exception:
        del site.patches[patch]
        _rebuild(site)
        raise
    _sites_of.setdefault(patch, []).append(site)


def _refuse_orphans(old: type, new: Any, patch: Patch) -> None:
    if not (isinstance(new, type) and issubclass(new, old)):
        for site in (_by_name.get((id(old), name)) for name in vars(old)):
            if site and patch.action is Action.REPLACE:
                lost = next(iter(site.patches))
                raise Refusal(f"the replacement is no subclass, and would lose the {lost.action} at {lost.declared}")


def _rebuild(site: Site) -> None:
    key = id(site.owner), site.name
    for value in (site.original, site.current):
        if _by_object.get(id(value)) is site:
            del _by_object[id(value)]
    site.rebuild()
    if site.patches:
        _by_name[key] = site
        if site.is_definition:
            _by_object[id(site.original)] = _by_object[id(site.current)] = site
    elif _by_name.get(key) is site:
        del _by_name[key]
    if site.in_class:
        _rebuild_heirs(site.owner, site)


def _rebuild_heirs(parent: type, site: Site) -> None:
    if hasattr(parent, "__abstractmethods__") and getattr(site.original, "__isabstractmethod__", False):
        abc.update_abstractmethods(parent)
    children: list[type] = type.__subclasses__(parent)
    for child in children:
        heir = _by_name.get((id(child), site.name))
        if heir and heir.inherited:
            _rebuild(heir)
        elif site.name not in vars(child):
            _rebuild_heirs(child, site)


def _spread(sites: Collection[Site], fresh: str | None = None) -> None:
    """Bring up to date whatever kept the earlier values: the globals of other modules, and pydantic's schemas."""
    moved = [site for site in sites if site.current is not site.exported]
    if not moved:
        return
    exported = [site for site in moved if site.in_module]
    # Only what was made just now is sure to be unknown to older modules.
    since = fresh if fresh and all(_is_new(site, fresh) for site in moved) else None
    holders = aliases.holders((value for site in exported for value in (site.exported, site.current)), since)
    for site in exported:
        _rebind(site, holders[id(site.exported)], holders[id(site.current)])
    classes = [site for site in exported if site.is_definition and isinstance(site.exported, type)]
    successors = {id(site.exported): site.current for site in classes if isinstance(site.current, type)}
    for site in moved:
        site.exported = site.current
        site.keep_original_picklable()
    if any(package_of(site.target.module) == "torch" for site in moved):
        pytorch.forget_operators()
    schemas.refresh([(site.owner, site.name) for site in moved if site.in_class], successors, since)


def _is_new(site: Site, module: str) -> bool:
    made = kernels.body(site.original) if site.is_definition else site.owner
    home = made.__name__ if made is site.owner and site.in_module else getattr(made, "__module__", None)
    return site.exported is site.original and home == module


def _rebind(site: Site, stale: list[aliases.Alias], bystanders: list[aliases.Alias]) -> None:
    if not site.is_definition:
        stale = aliases.imported_from(site.owner.__name__, site.name, stale)
    # The module that holds a patch's code keeps its handle on the original, or the patch would call itself.
    spared: set[object] = set()
    if kernels.is_code(site.original) and site.exported is site.original:
        spared = {home for item in site.patches.items() for home in _homes(*item)} - {site.target.module}
    _by_alias[site.owner.__name__, site.name] = site
    for module, name, namespace in stale:
        leader = _by_alias.get((module, name), site)
        follows_another = leader is not site and leader.exported is site.exported is not site.original
        if not (follows_another or module in spared or (module, name) in site.bystanders):
            namespace[name] = site.current
            _by_alias[module, name] = site
    site.bystanders |= {(module, name) for module, name, _ in bystanders}


def _homes(patch: Patch, payload: Any) -> Iterable[object]:
    if patch.action is not Action.EDIT:
        yield patch.payload.module if isinstance(patch.payload, Target) else patch.module
        yield getattr(payload, "__globals__", {}).get("__name__") or getattr(payload, "__module__", None)
