"""Help, and completion in the real shells."""

import os
import pty
import re
import shutil
import subprocess

import pytest

CASES = {
    "esker opt": "optimize",
    "esker optimize t --zo": "--zorder",
    "esker export in --to t --grain qu": "quarter",
    "esker ddl plan --dialect clickh": "clickhouse",
    "esker export mess": "messages.csv",
    "esker inspect t --html mess": "messages.csv",
    "esker completion fi": "fish",
}


def test_each_command_has_an_example_that_uses_its_own_options(esker):
    commands = re.findall(r"^  ([a-z]+) ", esker.raw("--help").stdout, re.MULTILINE)
    assert {"export", "suggest", "completion"} <= set(commands)
    for command in commands:
        options, example = esker.raw(command, "--help").stdout.split("Example:")
        assert f"esker {command} " in example
        assert set(re.findall(r"--[a-z-]+", example)) <= set(re.findall(r"--[a-z-]+", options))


@pytest.fixture
def folder(esker, tmp_path):
    (tmp_path / "messages.csv").touch()
    for shell in ("bash", "zsh", "fish"):
        assert shutil.which(shell), f"{shell} is in tests/environment.yml"
        (tmp_path / shell).write_text(esker.raw("completion", shell).stdout)
    return tmp_path


def test_fish(folder):
    for line, word in CASES.items():
        command = ["fish", "--no-config", "-c", f"source fish; complete -C '{line}'"]
        offers = subprocess.check_output(command, cwd=folder, text=True).splitlines()
        assert [offer.split("\t")[0] for offer in offers] == [word]


@pytest.mark.parametrize(
    ("shell", "start"),
    [
        (["bash", "--norc"], "source ./bash"),
        (["zsh", "-f"], "autoload compinit; compinit -uD; source ./zsh"),
    ],
)
def test_pressing_tab(folder, shell, start):
    keys = f'{start}\nesker() {{ echo "$@" >>typed; }}\n'
    keys += "".join(f"{line}\t\n" for line in CASES) + "exit\n"
    ours, theirs = pty.openpty()
    env = {**os.environ, "HOME": str(folder), "TERM": "xterm"}
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(shell, cwd=folder, env=env, start_new_session=True, **terminal) as child:
        try:
            os.write(ours, keys.encode())
            child.wait(60)
        finally:
            child.kill()
    typed = (folder / "typed").read_text().splitlines()
    assert [line.split()[-1] for line in typed] == list(CASES.values())
