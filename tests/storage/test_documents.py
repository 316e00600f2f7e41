import io
import zipfile

import numpy as np
import pytest
from pydantic import BaseModel

from hardpan.storage.archives import read_archive, write_archive
from hardpan.storage.documents import Format, FormatError, read_json, read_model, write_json

BANK = Format("bank", version=1, max_megabytes=1)

KINDS_OF_FILE = pytest.mark.parametrize(
    ("write", "read"),
    [
        (write_json, read_json),
        (lambda path, stored_as, header: write_archive(path, stored_as, header, {"x": np.arange(9)}), read_archive),
    ],
    ids=["json", "npz"],
)


@KINDS_OF_FILE
def test_a_file_cut_short_anywhere_is_refused(tmp_path, write, read):
    path = tmp_path / "file"
    write(path, BANK, {"depth": 0.2})
    whole = path.read_bytes().rstrip(b"\n")
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(FormatError, match="truncated"):
            read(path, BANK)


@KINDS_OF_FILE
@pytest.mark.parametrize(
    ("written_as", "message"),
    [(Format("result", 1), "kind 'result', not a Hardpan bank"), (Format("bank", 2), "Update Hardpan")],
)
def test_another_kind_or_a_newer_format_is_refused(tmp_path, write, read, written_as, message):
    write(tmp_path / "file", written_as, {})
    with pytest.raises(FormatError, match=message):
        read(tmp_path / "file", BANK)


@pytest.mark.parametrize("text", ["[]", "{}", '{"format": "1", "kind": "bank"}', '{"format": 1}'])
def test_json_from_elsewhere_is_refused(tmp_path, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(FormatError, match="not a Hardpan bank"):
        read_json(tmp_path / "file", BANK)


def test_migrations_bring_an_old_file_up_to_date_in_order(tmp_path):
    write_json(tmp_path / "file", BANK, {"cm": 20})
    steps = {1: lambda old: old | {"m": old["cm"] / 100}, 2: lambda old: old | {"depth": old["m"]}}
    document = read_json(tmp_path / "file", Format("bank", 3, migrations=steps))
    assert (document["format"], document["depth"]) == (3, 0.2)


def test_a_wrong_field_is_named(tmp_path):
    class Bank(BaseModel):
        depth: float

    write_json(tmp_path / "file", BANK, {"depth": "deep"})
    with pytest.raises(FormatError, match="depth: Input should be a valid number"):
        read_model(tmp_path / "file", BANK, Bank)


def test_equal_archives_are_equal_files_that_numpy_opens(tmp_path):
    table = np.array([(1.5, 2)], dtype=[("depth", "f4"), ("part", "i1")])
    for name in ("a.npz", "b.npz"):
        write_archive(tmp_path / name, BANK, {"seed": 3}, {"table": table})
    header, arrays = read_archive(tmp_path / "a.npz", BANK)
    assert header == {"format": 1, "kind": "bank", "seed": 3}
    assert arrays["table"] == table == np.load(tmp_path / "a.npz")["table"]
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


def test_an_archive_of_pickles_is_refused(tmp_path):
    np.savez(tmp_path / "file.npz", x=np.array([{}], dtype=object))
    with pytest.raises(FormatError, match="allow_pickle"):
        read_archive(tmp_path / "file.npz", BANK)


def test_the_size_limit_counts_an_archive_unpacked(tmp_path):
    write_archive(tmp_path / "file", BANK, {}, {"x": np.zeros(300_000)})
    with pytest.raises(FormatError, match="limit for bank files is 1 MB"):
        read_archive(tmp_path / "file", BANK)


def test_a_shape_larger_than_its_data_is_refused_before_allocating(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(FormatError, match="shorter than its shape"):
        read_archive(tmp_path / "file", BANK)
