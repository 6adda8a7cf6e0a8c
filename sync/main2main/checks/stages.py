"""Which check sees which uses, and in what order."""

from collections.abc import Callable, Iterable
from typing import Any

from main2main.checks import (
    abstracts,
    arguments,
    attributes,
    calls,
    copies,
    coroutines,
    declarations,
    frozen,
    imports,
    initialisers,
    late_attributes,
    operators,
    overrides,
    patches,
    results,
    shapes,
    sorts,
    tables,
    unpacking,
    untyped,
)
from main2main.checks.problem import Case, Problem
from main2main.uses.records import (
    Access,
    AsClass,
    Call,
    Declaration,
    Def,
    Indexing,
    Patch,
    Reference,
    Registration,
    Subclass,
    Unpacking,
)

type Check = Callable[[Any, Case], Iterable[Problem]]
type Stage = dict[type[Any], tuple[Check, ...]]

STAGES: tuple[Stage, ...] = (
    {Reference: (imports.check,)},
    {Patch: (patches.check_target,)},
    {
        Access: (attributes.check, shapes.check_attribute, sorts.check_access, untyped.check, frozen.check_access),
        AsClass: (sorts.check_class,),
        Declaration: (declarations.check_attribute,),
        Indexing: (shapes.check_indexing,),
        Call: (calls.check, arguments.check_call, operators.check, coroutines.check_call, results.check_call),
        Unpacking: (unpacking.check,),
        Def: (
            overrides.check_signature,
            overrides.check_orphan,
            arguments.check_override,
            results.check_override,
            sorts.check_override,
            late_attributes.check,
            copies.check_definition,
        ),
        Subclass: (abstracts.check, initialisers.check_subclass, declarations.check_fields),
        Patch: (
            patches.check_signature,
            patches.check_edit,
            patches.check_needed,
            results.check_patch,
            sorts.check_patch,
            coroutines.check_patch,
            frozen.check_patch,
            copies.check_patch,
            initialisers.check_patch,
        ),
        Registration: (tables.check,),
    },
)
"""Each stage follows the moves that the earlier ones found."""
