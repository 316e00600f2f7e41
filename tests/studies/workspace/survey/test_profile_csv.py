import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardpan.errors import HardpanError
from hardpan.studies.workspace.survey.profile_csv import read_profile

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


@pytest.mark.parametrize(
    "text",
    [
        "station_x,elevation_z\n-,-\n3,0\n3.5,-0.625\n6,0.1",
        "```\ndistance,design height,height\n3,9,0\n3.5,9,-0.625\n6,9,0.1\n```",
        "X,Z\n3,0\n3.5,-0.625\n6,0.1",
        "x,y\n3,0\n3.5,-0.625\n6,0.1",
        "x,y,z\n0,3,0\n0,3.5,-0.625\n0,6,0.1",
        "Chainage (m),R.L. (m AOD),Remarks\n0+003,0,foot of wall\nCH 0+003.5,-0.625,300 mm pipe\n0+6,0.1,",
        "Sta.,Offset,Elev.\n1+25,3,0\n1+25,3.5,-0.625\n1+25,6,0.1",
        "station,dist_m,ground level,width\nA,3,0,9\nB,3.5,-0.625,9\nC,6,0.1,9",
        "offset,depth [cm]\n3 m,0\n3.5 m,62.5\n6 m,-10",
        "x,y,distance,elevation,height\n1,5,3,9,0\n2,6,3.5,9,-0.625\n3,7,6,9,0.1",
        "Station,12,Level,3\nid,x,z\n7,6,0.1\n8,3.5,-0.625\n9,3,0",
        "name,x,z\nrim,3,0\nfloor,3.5,-0.625\nfloor,3.5,-0.625\nrim,6,0.1",
    ],
)
def test_ordinary_headings_are_read_without_a_warning(read, text, caplog):
    np.testing.assert_allclose(np.unique(read(text), axis=0), POINTS)
    assert not caplog.text


def test_a_station_counts_in_hundreds_or_thousands_by_its_digits(read):
    assert read("station,z\n-0+05,0\n0+12.5,0\n1+25,0\n1+025.5,0")[:, 0].tolist() == [-5, 12.5, 125, 1025.5]


FOOT, SURVEY_FOOT = 0.3048, 1200 / 3937


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("x,z,Units\n10,-2,ft\n20,1,", (FOOT, FOOT)),
        ("x_m,z,unit of height\n10,-2,feet\n20,1,feet", (1, FOOT)),
        ("x,unit,z,unit\n10,ft,-2,in\n20,ft,1,in", (FOOT, 0.0254)),
        ("Units:,Feet\nx,z\n10,-2\n20,1", (FOOT, FOOT)),
        ("Cross-section B (ft)\nx,z\n10,-2\n20,1", (FOOT, FOOT)),
        ("x,z\n10,-2\n20,1\n\nNote: all dimensions are in mm.", (0.001, 0.001)),
        ("x,z\n10,-2\n# distances in m, all levels in cm\n20,1", (1, 0.01)),
        ("# in inches\nx,z\n10,-2\n20,1", (0.0254, 0.0254)),
        ("ft,cm\nx,z\n10,-2\n20,1", (FOOT, 0.01)),
        ("x,z\n10,-2\n20,1\n[ft],[cm]", (FOOT, 0.01)),
        ("x,z,note\n10,-2,rim\n20,1,all values in feet", (FOOT, FOOT)),
        ("x,z,,Units: ft\n10,-2\n20,1", (FOOT, FOOT)),
        ("Linear unit: US survey foot\nx (ft),z\n10,-2\n20,1", (SURVEY_FOOT, SURVEY_FOOT)),
        ("station_usft,elevation (ftUS NAVD88)\n10,-2\n20,1", (SURVEY_FOOT, SURVEY_FOOT)),
    ],
)
def test_a_unit_counts_wherever_it_is_stated(read, text, units, caplog):
    np.testing.assert_allclose(read(text), np.array([[10, -2], [20, 1]]) * units, rtol=1e-9)
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Accuracy in mm\nx,z\n3,0\n3.5,-0.625\n6,0.1", "line 1: this names 'mm'"),
        ("Rod height (ft): 6\nx,z\n3,0\n3.5,-0.625\n6,0.1", "line 1: this names 'ft'"),
        ("Units: pieds\nx,z\n3,0\n3.5,-0.625\n6,0.1", "line 1: this names 'pieds'"),
        ("x,z,code\n3,0,\n3.5,-0.625,FT\n6,0.1,", "line 3: this names 'ft'"),
        ("x (cm),z\n300,0\n350,-0.625\n600,0.1", "a height without a unit is read in metres"),
        ("point,x,z\n2,3.5,-0.625\n3,6,0.1\n1,3,0", "line 4: the distances turn back"),
        ("id,x,z\na,3,0\nb,3,0\na,3.5,-0.625\nb,6,0.1", "the column 'id' names several profiles"),
    ],
)
def test_what_may_mean_something_else_is_read_with_a_warning(read, text, warning, caplog):
    np.testing.assert_allclose(np.unique(read(text), axis=0), POINTS)
    assert warning in caplog.text


def test_a_vertical_wall_keeps_its_side_in_either_order(read):
    rows = ["3,0", "3,-1", "5,-1", "5,0"]
    for ordered in (rows, rows[::-1]):
        assert read("\n".join(["distance,height", *ordered])).tolist() == [[3, 0], [3, -1], [5, -1], [5, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "It is empty"),
        ("distance,width\n3,0\n4,1", "columns 'distance' and 'height'"),
        ("distance,depth\n3,0\n4,-1", "line 1: a depth is positive downward"),
        ("x,y,z\n3,1,0\n4,2,-1", "line 1: there are values under x and y, as in map coordinates"),
        ("sta,offset,elev\n0+00,3,0\n0+00,4,-1\n0+25,3,0", "under sta and offset, .* several cross-sections"),
        ("ch,ground level,design level\n3,0,0\n4,0,-1", "under ground level and design level"),
        ("x,ground level,depth\n3,0,0\n4,0,1", "under ground level and depth"),
        ("x,rl,z\n3,0,0\n4,0,-1", "under rl and z, and each could be the height"),
        ("station,z\n1+5,0\n1+8,0", "line 2: distance is '1\\+5'"),
        ("Units: feet\nx (m),z\n3,0\n4,-1", "line 1: distance is in feet here, and in m in the heading"),
        ("# all in mm\nx,z,unit\n3,0,ft\n4,-1,ft", "line 3: distance is in ft here, and in mm in line 1"),
        ("x,z\nm,m\n3,0\n4,-1\nHeights in cm", "line 5: height is in cm here, and in m in line 2"),
        ("x,z,z unit\n3,0,ft\n4,-1 m,ft", "line 3: height is in m here, and in ft"),
        ("Units: yards\nx,z\n3,0\n4,-1", "line 1: distance is in 'yards'"),
        ("x,z,unit\n3,0,pieds\n4,-1,pieds", "line 2: distance is in 'pieds'"),
        ("profile,x,z\nn,3,0\nn,5,-1\ns,4,0\ns,6,-2", r"line 1: the column 'profile' names several profiles \(n, s"),
        ("x,z,Section_ID\n3,0,1\n3,0,2\n5,-1,1\n5,-2,2", "the column 'section_id' names several profiles"),
        ("id,x,z\np,3,0\np,4,-1\np,6,0\nq,3.2,0\nq,5,-2\nq,5.8,0", "line 5: the distances begin again"),
        ("x,z\n6,0\n4,-1\n3,0\n\n5.8,0\n5,-2\n3.2,0", "line 6: the distances begin again"),
        ("North\nx,z\n3,-1\n6,-1\nSouth\nx,z\n4,-2\n5,-2", "line 7: the distances begin again"),
        ("distance,height\n3,0", "two or more distances"),
        ("distance,height,Height\n3,0,1", "2 columns are called 'height'"),
        ("distance (yd),height\n3,0", "distance is in 'yd'"),
        ("distance (m),height\n30 cm,0", "in cm here, and in m in the heading"),
        ("distance,height\n3,0\n3,5,-0,6", "line 3: 4 values stand under 2 headings"),
        ("distance (mm);height\n3.500;0", "line 2: .* thousands or decimals"),
        ("distance,height\n3,0\n4,", "line 3: height is empty"),
        ("station;height\n1,202.5;0\n1,240;0", "line 3: '1,240' may mean thousands or decimals"),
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
