"""Update whatever kept a patched name's earlier value: other modules' globals, pydantic's schemas, Dynamo's tables."""

from collections.abc import Collection, Iterable
from typing import Any

from graft import aliases, pydantic_schemas, pytorch, triton_kernels
from graft.patch import Action, Patch
from graft.sites import Site
from graft.targets import Target, package_of

_by_alias: dict[tuple[str, str], Site] = {}
"""Which site a global follows, for when one class has replaced several."""


def update(sites: Collection[Site], fresh: str | None = None) -> None:
    """`fresh` names the sites' module if it has only just run."""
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
    pydantic_schemas.refresh([(site.owner, site.name) for site in moved if site.in_class], successors, since)


def _is_new(site: Site, module: str) -> bool:
    """Whether that module made what is patched, or the class that holds it, and it was unpatched until now."""
    if site.exported is not site.original:
        return False
    if site.is_definition:
        return getattr(triton_kernels.body(site.original), "__module__", None) == module
    return getattr(site.owner, "__name__" if site.in_module else "__module__", None) == module


def _rebind(site: Site, stale: list[aliases.Alias], bystanders: list[aliases.Alias]) -> None:
    if not site.is_definition:
        stale = aliases.imported_from(site.owner.__name__, site.name, stale)
    # The module that holds a patch's code keeps its handle on the original, or the patch would call itself.
    spared: set[object] = set()
    if triton_kernels.is_code(site.original) and site.exported is site.original:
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
    """The modules that a patch's code may read its globals from."""
    if patch.action is not Action.EDIT:
        yield patch.payload.module if isinstance(patch.payload, Target) else patch.module
        yield getattr(payload, "__globals__", {}).get("__name__") or getattr(payload, "__module__", None)
