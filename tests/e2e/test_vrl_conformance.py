"""VRL's public test cases, where they have been laid beside the clone."""

import re
import subprocess

from support import BINARY

# The cases that millrace fails on purpose, each with its reason.
EXPLAINED = {
    "function/parse_xml/table-10": "`<?xml?>` inside an element is not XML: the name is reserved, and expat refuses it",
}

# A sanitizer makes each start of the program slow, so such a build gets a sample.
STEP = 8 if b"__asan_init" in BINARY.read_bytes() else 1


def test_every_public_case_passes_or_is_explained(shared, millrace):
    corpus = shared / "conformance/vrl"
    cases = (corpus / "cases.jsonl").read_bytes().splitlines(keepends=True)[::STEP]
    (chosen := millrace.folder / "cases.jsonl").write_bytes(b"".join(cases))
    command = [corpus / "run", BINARY, chosen]
    report = subprocess.run(command, capture_output=True, text=True, env=millrace.env, check=False).stdout
    failed = set(re.findall(r"^FAIL (\S+):", report, re.MULTILINE))
    assert failed <= EXPLAINED.keys(), report
    assert f"{len(cases) - len(failed)} passed, {len(failed)} failed" in report
    if STEP == 1:
        assert failed == EXPLAINED.keys(), "a case that now passes needs no explanation"
        assert len(failed) <= len(cases) / 100
