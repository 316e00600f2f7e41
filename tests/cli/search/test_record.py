from pathlib import Path

from hardpan.cli.search.record import Record
from hardpan.config import stored_config

SAMPLE = Path(__file__).parents[2] / "samples" / "search_v1.json"


def test_a_stored_search_of_format_1_opens_with_its_ranges_config_and_scores():
    record = Record.read(SAMPLE)
    assert record.space == {"seed": "1,2", "hydra.sweeper.direction": "maximize"}
    assert stored_config(record.config, SAMPLE).num_envs == 16
    assert [record.entry([f"seed={seed}"]).document["score"] for seed in (1, 2)] == [1.0, 1.0]
    assert len(record.entries) == 2
