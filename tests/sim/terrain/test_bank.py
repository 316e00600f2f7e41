from pathlib import Path

import numpy as np
import pytest

from hardpan.sim.terrain.bank import TERRAIN_BANK, read_bank
from hardpan.storage.archives import read_archive, write_archive
from hardpan.storage.documents import Format, FormatError

SAMPLE = Path(__file__).parents[2] / "samples" / "terrain_bank_v1.npz"


def test_the_sample_opens_and_its_stamp_still_holds():
    bank = read_bank(SAMPLE)
    assert bank.verified_as == bank.content
    assert bank.entries.surface.shape == (4, 1, 128)
    assert bank.provenance["policy"]["name"] == "scripted:dig"


def test_a_truncated_bank_is_refused(tmp_path):
    (tmp_path / "bank.npz").write_bytes(SAMPLE.read_bytes()[:-200])
    with pytest.raises(FormatError, match="truncated"):
        read_bank(tmp_path / "bank.npz")


@pytest.mark.parametrize(
    ("stored_as", "changes", "message"),
    [
        (Format("terrain_bank", 2), {}, "Update Hardpan"),
        (Format("trajectory", 1), {}, "not a Hardpan terrain_bank"),
        (TERRAIN_BANK, {"target": np.zeros((4, 1, 64), np.float32)}, "target has the shape"),
        (TERRAIN_BANK, {"surface": np.full((4, 1, 128), np.nan, np.float32)}, "finite"),
        (TERRAIN_BANK, {"kind": np.full(4, 9, np.int8)}, "unknown label"),
    ],
)
def test_a_newer_foreign_or_malformed_bank_is_refused(tmp_path, stored_as, changes, message):
    header, arrays = read_archive(SAMPLE, TERRAIN_BANK)
    write_archive(tmp_path / "bank.npz", stored_as, header, arrays | changes)
    with pytest.raises(FormatError, match=message):
        read_bank(tmp_path / "bank.npz")
