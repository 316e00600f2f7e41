import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardpan.errors import HardpanError
from hardpan.studies.workspace.profile_csv import read_profile

POINTS = [(3.0, 0.0), (3.5, -0.625), (6.0, 0.1)]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("profiles") / "profile.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        profile = read_profile(path)
        return np.column_stack([profile.distance, profile.height])

    return read


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nDistance [m];HEIGHT [m]\n3;0\n3,5;-0,625\n6;0,1\n;\n",
        'distance,height\n"3,0",0\n"3,5","-0,625"\n6,"0,1"',
        "distance_mm\theight in cm\n3 000\t0\n3500\t−62,5\n6'000\t+10",
        "distance,height\n(mm),(cm)\n3000,0\n3500,-62.5\n6000,10",
        "distance,height\n3 m,0m\n350 cm,-625 mm\n6.0E+00,.1",
        "# distance height\n3   0\n# the floor\n3.5 -0.625\n6 0.1",
        "point,height,height_error,distance\n#1,0,9,3\n#2,-0.625,9,3.5\n#3,0.1,9,6",
        "distance,height\n3,0\ndistance,height\n3.5,-0.625\n6,0.1",
        "distance,height\n3.5,-0.625\n6,0.1\n3,0\n6,0.1",
    ],
)
def test_files_as_people_save_them_give_the_clean_profile(read, text):
    np.testing.assert_allclose(read(text), POINTS)


def test_a_vertical_wall_keeps_its_side_in_either_order(read):
    rows = ["3,0", "3,-1", "5,-1", "5,0"]
    for ordered in (rows, rows[::-1]):
        assert read("\n".join(["distance,height", *ordered])).tolist() == [[3, 0], [3, -1], [5, -1], [5, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "It is empty"),
        ("distance,depth\n3,0\n4,1", "columns 'distance' and 'height'"),
        ("distance,height\n3,0", "two or more distances"),
        ("distance,height,Height\n3,0,1", "2 columns are called 'height'"),
        ("distance (yd),height\n3,0", "distance is in 'yd'"),
        ("distance (m),height\n30 cm,0", "in cm here, and in m in the heading"),
        ("distance,height\n3,0\n3,5,-0,6", "line 3: 4 values stand under 2 headings"),
        ("distance (mm);height\n3.500;0", "line 2: .* thousands or decimals"),
        ("distance,height\n3,0\n4,", "line 3: height is empty"),
        ("distance,height\n3,nan", "no number"),
        ("distance,height\n3,1e999", "no number"),
        ("distance,height\n3,1.2.3", "no number"),
        ("distance,height\n3,0\n#REF!,-1\n5,0", "line 3: distance is '#ref!'"),
        ("point,distance,height\na,3,0\nb,4,-1\nTotal,7,-1", "line 4: this row sums up"),
        ('distance,height,note\n3,0,"rim\n4,-1,floor\n5,0,rim', "quote that is left open"),
        ("distance,height\n3,0\n5,0\n3,-1", "two heights at 3 m"),
        ("PK\x03\x04", "Save the sheet as CSV"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(HardpanError, match=message):
        read(text)


@seeded
@given(
    millimetres=st.dictionaries(st.integers(0, 9999), st.integers(-3000, 3000), min_size=2, max_size=8),
    delimiter=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    unit=st.sampled_from([("", 1000), (" (m)", 1000), (" [cm]", 10), ("_mm", 1)]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    order=st.permutations(range(3)),
    title=st.sampled_from([[], ["Tranchée 2, distance and height", ""]]),
    descending=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
)
def test_no_mixture_of_dialects_changes_the_profile(
    read, millimetres, delimiter, decimal, unit, case, order, title, descending, line_end, encoding
):
    def cell(value):
        text = f"{value / unit[1]:g}".replace(".", decimal)
        return f'"{text}"' if delimiter in text else text

    points = sorted(millimetres.items())
    rows = [[case(f"distance{unit[0]}"), case(f"height{unit[0]}"), "note"]]
    rows += [[cell(distance), cell(height), "café"] for distance, height in points[:: -1 if descending else 1]]
    text = line_end.join([*title, *(delimiter.join(row[place] for place in order) for row in rows)])
    np.testing.assert_allclose(read(text.encode(encoding)), np.array(points) / 1000, atol=1e-12)


@seeded
@given(st.one_of(st.binary(), st.text("0123456789.,;-e\"' \t\n#m\0").map("distance,height\n{}".format)))
def test_any_content_gives_a_sound_profile_or_a_refusal(read, content):
    try:
        points = read(content)
    except HardpanError as error:
        assert "profile.csv" in str(error)
    else:
        assert np.isfinite(points).all()
        assert (np.diff(points[:, 0]) >= 0).all()
