"""Ways in which a cache goes bad."""

import shutil


def _rewrite(pattern, change):
    def damage(cache):
        paths = [path for path in cache.rglob(pattern) if path.is_file()]
        assert paths
        for path in paths:
            content = change(path.read_bytes())
            path.unlink()
            path.write_bytes(content)

    return damage


def _remove(pattern):
    def damage(cache):
        (folder,) = cache.glob(pattern)
        shutil.rmtree(folder)

    return damage


DAMAGE = {
    "all emptied": _rewrite("*", lambda content: b""),
    "all overwritten": _rewrite("*", lambda content: b"\xff" * len(content)),
    "one bit of each object": _rewrite(
        "objects/*/*", lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
    ),
    "no objects": _remove("*/*/*.git/objects"),
    "no repository": _remove("*/*/*.git"),
    "a lock left by a killed git": lambda cache: (next(cache.glob("*/*/*.git")) / "HEAD.lock").touch(),
}
