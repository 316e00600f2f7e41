import json
from pathlib import Path

import pytest

from hardpan.evaluation.diagnosis import diagnose
from hardpan.evaluation.results import read_header, read_result, read_results, write_result
from hardpan.storage.documents import FormatError
from tests.builders.episodes import episode, result

SAMPLE = Path(__file__).parents[1] / "samples" / "result_v1.json"


@pytest.fixture
def path(tmp_path):
    write_result(file := tmp_path / "benchmark_results_default.json", result([episode(), episode("time_out")], "é\n|"))
    return file


def test_a_result_is_plain_json_and_its_header_is_all_but_the_episodes(path):
    whole = read_result(path)
    assert whole["episodes"] == json.loads(path.read_text())["episodes"]
    assert whole["policy"]["name"] == "é\n|"
    assert read_header(path) | {"episodes": whole["episodes"]} == whole


def test_a_file_that_another_tool_reformatted_still_opens(path):
    before = read_header(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True))
    assert read_header(path) == before


@pytest.mark.parametrize("read", [read_result, read_header])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-200], "truncated"),
        (lambda text: text[:-900] + "\0" * 50 + text[-850:], "damaged"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "Update Hardpan"),
        (lambda text: text.replace('"success_rate"', '"rate"'), "summary.success_rate"),
        (lambda text: text.replace('"headline"', '"title"'), "case.headline"),
        (lambda _: "[1, 2]", "not a Hardpan result"),
    ],
)
def test_a_spoilt_file_is_refused_also_by_the_fast_reader(path, read, spoil, message):
    path.write_text(spoil(path.read_text()))
    with pytest.raises(FormatError, match=message):
        read(path)


def test_a_damaged_file_does_not_hide_the_others_of_its_batch(path):
    path.with_name("benchmark_results_torn.json").write_text("{")
    results, skipped = read_results(path.parent)
    assert (len(results), ["torn" in str(error) for error in skipped]) == (1, [True])


def test_the_stored_sample_opens_and_can_be_diagnosed():
    sample = read_result(SAMPLE)
    assert read_header(SAMPLE)["summary"] == sample["summary"]
    assert diagnose([sample]).episodes == len(sample["episodes"]) == 2
