"""Users' CSV files of blade and plate tests."""

import math

import pytest

from hardpan.errors import HardpanError
from hardpan.studies.validate.measurements import read_tests, shipped_tests

HEADER = "sinkage (m),pressure (kPa),diameter (m),cohesion (kPa),friction_angle (deg),unit_weight (N/m3)\n"
PLATE = HEADER + "0.026,29.5,0.1,2,40,6503\n0.05,1200\n"
BLADE = "travel_m,draft_N,vertical_N,depth_cm,width_m,height_m,rake_deg,cohesion_kPa,friction_angle_deg,"
BLADE += "tool_friction_angle_deg,density_kg_m3\n"


@pytest.fixture
def read(tmp_path):
    def tests_in(text):
        (tmp_path / "bin.csv").write_text(text, encoding="utf-8")
        return read_tests(tmp_path / "bin.csv")

    return tests_in


@pytest.mark.parametrize(
    "text",
    [
        PLATE,
        "Plate test, Monday\n\n" + PLATE.upper() + ",,,\n# the end\n",
        PLATE.replace(",", ";").replace(".", ","),
        PLATE.replace(",", ";").replace(".", ",").replace("6503", "6.503"),
        PLATE.replace("6503", '"6,503"').replace("1200", '"1,200.0"'),
        HEADER + "0.05,1200\n0,0\n0.026,29.5,0.1,2,40,6503\n0.07,\n",
        "Sinkage [mm],Pressure [MPa],Plate diameter [cm],cohesion_Pa,Friction angle °,Unit weight (kN/m³)\n"
        "26,0.0295,10,2000,40,6.503\n50,1.2,10,2000,40,6.503\n",
        "sinkage,pressure,diameter,cohesion,friction_angle,unit_weight\nm,kPa,m,kPa,deg,N/m^3\n" + PLATE[len(HEADER) :],
    ],
)
def test_a_file_gives_the_same_test_however_it_was_saved(read, text):
    [test] = read(text)
    setup = {"diameter": 0.1, "cohesion": 2000, "friction_angle": math.radians(40), "unit_weight": 6503}
    assert (test.name, test.tool, test.setup) == ("bin", "plate", pytest.approx(setup))
    assert [*test.distance, *test.expected["pressure"]] == pytest.approx([0.026, 0.05, 29.5e3, 1.2e6])


def test_each_set_up_is_a_test_and_an_empty_cell_repeats_the_one_above(read):
    deep, shallow = "0.1,300,,10,0.5,0.3,60,0,35,20,1700\n0.2,400\n", "0.1,100,9,5\n0.2,150,\n"
    first, second = read(BLADE + deep + shallow)
    assert (first.name, first.setup["depth"], second.name, second.setup["depth"]) == ("bin_1", 0.05, "bin_2", 0.1)
    assert (first.setup["adhesion"], first.setup["unit_weight"]) == (0, pytest.approx(1700 * 9.81))
    assert (list(first.expected), list(second.expected)) == (["draft", "vertical"], ["draft"])
    assert list(second.expected["draft"]) == [300, 400]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "needs a heading row with 'travel"),
        ("travel (m),pressure (kPa)\n1,2\n", "needs either"),
        ("sinkage (m),pressure (kPa)\n0.1,2\n", r"also needs 'diameter \(m\)', 'cohesion"),
        (PLATE.replace("pressure (kPa)", "pressure"), "'pressure' names no unit"),
        (PLATE.replace("(kPa)", "(bar)"), "is in 'bar'"),
        (PLATE.replace("(deg)", "(rad)"), "line 2: .* is 40, and must lie between 0 and 1.1"),
        (PLATE.replace("1200", "high"), "line 3: .* is 'high', which is no number"),
        (PLATE.replace("0.05,", ","), r"line 3: 'sinkage \(m\)' is empty"),
        (PLATE.replace(",40,", ",,"), r"line 2: 'friction_angle \(deg\)' is empty"),
        (HEADER.replace("(m)", "(cm)") + '3,"1,200",10,2,40,6503\n', "may mean thousands or decimals"),
        (HEADER, "no row has a sinkage above 0"),
        (HEADER + "0.1,0,0.1,2,40,6503\n", "every pressure of this set-up is 0"),
        (PLATE + "".join(f"0.1,5,0.{n}\n" for n in range(11, 40)), "30 set-ups, which differ in diameter"),
        (BLADE + "0.1,-300,,10,0.5,0.3,60,0,35,20,1700\n", "Count it positive"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(read, text, message):
    with pytest.raises(HardpanError, match=message):
        read(text)


def test_the_shipped_measurements_name_their_source():
    blade, loose, dense = shipped_tests()
    assert "Haeri" in blade.source and all("CC BY 4.0" in plate.source for plate in (loose, dense))
    assert (blade.setup["cohesion"], blade.setup["unit_weight"]) == (0, pytest.approx(16971.3))
    assert (blade.expected["draft"][-1], loose.expected["pressure"][0], dense.distance[-1]) == (286.5, 29e3, 0.064)
