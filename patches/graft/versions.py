"""Which release a build counts as, and whether a specifier admits it."""

import os
import re
from collections.abc import Mapping
from functools import cache
from importlib import metadata

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from graft.errors import Refusal


class UnknownVersion(Refusal):
    """A version that says nothing about the release it belongs to."""


def base_release(version: str) -> Version:
    """The release that an rc, dev, post or local build belongs to: `0.33.0rc1+cpu` is `0.33.0`."""
    try:
        parsed = Version(version)
    except InvalidVersion:
        raise UnknownVersion(f"{version!r} is not a version") from None
    release = Version(parsed.base_version)
    # This is how setuptools-scm numbers a checkout that has no tags, however new its code is.
    if parsed.is_devrelease and parsed.release in ((0, 0), (0, 1)):
        raise UnknownVersion(f"{version} is a build without tags")
    return release


@cache
def specifier(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        raise Refusal(f"{text!r} is not a version specifier such as '>=0.33,<0.35'") from None


@cache
def admits(versions: str, version: str) -> bool:
    """Whether the PEP 440 specifier `versions` holds for the base release of `version`."""
    return base_release(version) in specifier(versions)


def override_variable(distribution: str) -> str:
    return f"GRAFT_{re.sub(r'[-.]', '_', distribution).upper()}_VERSION"


class Installed:
    """The versions of the installed distributions, each looked up once."""

    def __init__(self, upstream: str, version: str | None) -> None:
        self._upstream = upstream
        self._known: dict[str, str | None] = {upstream: version} if version else {}

    def mismatch(self, versions: Mapping[str, str]) -> str | None:
        """Why these versions are not the ones installed, or None if they are."""
        for distribution, wanted in versions.items():
            specifier(wanted)  # a typing error must show on machines without the distribution too
            variable = override_variable(distribution)
            version = os.environ.get(variable) or self._version(distribution)
            if version is None and distribution != self._upstream:
                return f"{distribution} is not installed"
            try:
                if version is None:
                    raise UnknownVersion("it is not installed")
                if not admits(wanted, version):
                    return f"{distribution} {version} is outside {wanted}"
            except UnknownVersion as error:
                raise UnknownVersion(
                    f"the version of {distribution} is unknown ({error}); set {variable} to the release it is nearest"
                ) from None
        return None

    def _version(self, distribution: str) -> str | None:
        if distribution not in self._known:
            try:
                self._known[distribution] = metadata.version(distribution)
            except metadata.PackageNotFoundError:
                self._known[distribution] = None
        return self._known[distribution]
