"""Runs each page's `sh` and `python` blocks in order, in a folder that holds sample data."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import PROGRAM, ROOT

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
README = ROOT / "README.md"
PAGES = [
    page for page in [README, *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())
]


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    path = tmp_path_factory.mktemp("samples") / "messages.csv"
    path.write_bytes(subprocess.check_output([sys.executable, ROOT / "examples" / "messages.py"]))
    return path


@pytest.fixture(scope="module")
def bucket(s3):
    s3.client.create_bucket(Bucket="lake")
    return s3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, esker, messages, tmp_path, monkeypatch, request):
    """A page starts with messages.csv and, unless it is the README, the README's lake/messages."""
    blocks = BLOCK.findall(page.read_text())
    code = "".join(text for _, text in blocks)
    assert not re.search(r"(https?|postgres\w*)://", code), "fence what needs a server as text"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=os.pathsep)
    if "s3://" in code:
        for name, value in request.getfixturevalue("bucket").env().items():
            monkeypatch.setenv(name, value)
    shutil.copy(messages, tmp_path)
    if page != README and "lake/messages" in code:
        layout = ["--time", "sent_at", "--sort", "conversation"]
        esker("export", "messages.csv", "--to", "lake/messages", *layout)

    names = {"__name__": "__main__"}
    for language, text in blocks:
        if language == "sh":
            subprocess.run(["bash", "-euxo", "pipefail", "-c", text], check=True, timeout=120)
        else:
            exec(compile(text, page.name, "exec"), names)


def test_links_lead_somewhere():
    for page in [README, *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!\w+://)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
