import pytest

from main2main.discovery import FILE_LIMIT, load_plugin
from main2main.errors import BadInput
from tests.main2main.repos import Repo

USES = "from vllm.config import VllmConfig\n"
AROUND = {
    "toy/__init__.py": "",
    "toy/worker.py": USES,
    "toy/_version.py": "",
    "tests/__init__.py": "",
    "tests/test_upstream.py": USES,
    "tests/test_own.py": "import toy\n",
    "tools/unrelated.py": "import os\n",
    "build/lib/toy/worker.py": USES,
    "env/lib/site-packages/vllm/config.py": USES,
    "vllm/__init__.py": USES,
    ".gitignore": "build/\n_version.py\n",
}
LOADED = ["tests/test_own.py", "tests/test_upstream.py", "toy/__init__.py", "toy/_version.py", "toy/worker.py"]


def test_loads_the_package_and_the_files_that_mention_it_or_vllm(tmp_path):
    repo = Repo.create(tmp_path / "plugin", AROUND | {"tests/deleted.py": USES})
    repo.write({"tests/deleted.py": None, "untracked.py": USES})
    Repo.create(repo.path / "checkout", {"setup.py": USES})
    (repo.path / "toy/link.py").symlink_to("worker.py")
    plugin = load_plugin(repo.path)
    assert (plugin.package_dir, list(plugin.files)) == ("toy", [*LOADED, "untracked.py"])


def test_loads_the_same_outside_a_repository_and_in_an_ignored_folder(tmp_path):
    outer = Repo.create(tmp_path / "outer", {".gitignore": "scratch/"})
    for root in (tmp_path / "plain", outer.path / "scratch"):
        Repo(root).write(AROUND)
        assert list(load_plugin(root).files) == LOADED


@pytest.mark.parametrize("folder", ["toy_npu", "src/toy_npu", "patches/toy_npu"])
def test_finds_the_package_by_itself_by_name_and_by_folder(tmp_path, folder):
    Repo(tmp_path).write({f"{folder}/__init__.py": "", f"{folder}/ops/__init__.py": USES, "other/__init__.py": ""})
    for package in (None, "toy_npu", "toy-npu", folder, f"./{folder}/"):
        assert load_plugin(tmp_path, package).package_dir == folder


def test_does_not_guess_between_packages(tmp_path):
    Repo(tmp_path).write({"one/__init__.py": USES, "two/__init__.py": USES})
    with pytest.raises(BadInput, match=r"several packages .*\(one, two\)"):
        load_plugin(tmp_path)
    Repo(tmp_path).write({"vllm_three/__init__.py": ""})
    assert load_plugin(tmp_path).package == "vllm_three"


@pytest.mark.parametrize("package", [None, "absent", "..", "."])
def test_no_package_is_bad_input(tmp_path, package):
    Repo(tmp_path).write({"script.py": USES})
    with pytest.raises(BadInput, match="no package"):
        load_plugin(tmp_path, package)


def test_the_package_is_not_taken_for_the_plugin(tmp_path):
    Repo(tmp_path).write({"__init__.py": "", "ops/__init__.py": USES})
    with pytest.raises(BadInput, match="is a package itself"):
        load_plugin(tmp_path)


def test_a_file_past_the_limit_is_refused_unless_it_is_excluded(tmp_path):
    Repo(tmp_path).write({"toy/__init__.py": USES, "toy/generated/table.py": b"#" * (FILE_LIMIT + 1)})
    with pytest.raises(BadInput, match=r"table\.py is larger than the limit"):
        load_plugin(tmp_path, "toy")
    for glob in ("toy/generated", "toy/generated/", "*/table.py"):
        assert list(load_plugin(tmp_path, None, [glob]).files) == ["toy/__init__.py"]
