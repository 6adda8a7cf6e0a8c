"""Every patched name in the process, whichever registry patched it. Puts patches on and takes them off, in batches."""

import abc
import gc
import os
import threading
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from graft import dependents
from graft.descriptors import unpack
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
            dependents.update(dict.fromkeys(added.values()), fresh)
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
        dependents.update(changed)


def overwritten(patch: Patch) -> bool:
    """Whether other code has since put something in the target's place that does not call the patch."""
    site = _sites_of[patch][-1] if patch in _sites_of else None
    if site is None or site.intact:
        return False
    assigned = unpack(stored(site.owner, site.name))[0]
    return id(unpack(site.current)[0]) not in map(id, _callees(assigned))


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
    if patch.action is Action.REPLACE and isinstance(site.original, type):
        _refuse_lost_methods(site.original, payload)
    site.patches[patch] = payload
    try:
        _rebuild(site)
    except Exception:
        del site.patches[patch]
        _rebuild(site)
        raise
    _sites_of.setdefault(patch, []).append(site)


def _refuse_lost_methods(old: type, new: Any) -> None:
    if not (isinstance(new, type) and issubclass(new, old)):
        for name in vars(old):
            if site := _by_name.get((id(old), name)):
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
        _rebuild_subclasses(site.owner, site)


def _rebuild_subclasses(parent: type, site: Site) -> None:
    if hasattr(parent, "__abstractmethods__") and getattr(site.original, "__isabstractmethod__", False):
        abc.update_abstractmethods(parent)
    children: list[type] = type.__subclasses__(parent)
    for child in children:
        child_site = _by_name.get((id(child), site.name))
        if child_site and child_site.inherited:
            _rebuild(child_site)
        elif site.name not in vars(child):
            _rebuild_subclasses(child, site)
