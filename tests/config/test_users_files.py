"""Experiments and presets as people really save them."""

import pytest

from hardpan.config import differences, load_config
from hardpan.config.files import conf_dir, decoded, dump_yaml, read_yaml
from hardpan.errors import HardpanError
from tests.builders.configs import refusal, write_config

HEADER = "# @package _global_\n"
BODY = "defaults:\n  - override /soil: soft\nlabel: été\nmax_iterations: 1000000\nsim:\n  decimation: 3\n"
FORMS = {
    "byte-order mark": (HEADER + BODY).encode("utf-8-sig"),
    "UTF-16": (HEADER + BODY).encode("utf-16"),
    "UTF-16 without a mark": BODY.encode("utf-16-le"),
    "Windows-1252": BODY.encode("cp1252"),
    "CRLF": (HEADER + BODY).replace("\n", "\r\n"),
    "leading comment": "# mine\n" + HEADER + BODY,
    "document mark": "---\n" + HEADER + BODY,
    "no header": BODY,
    "tabs": BODY.replace("  ", "\t").replace(": ", ":\t"),
    "no-break spaces": BODY.replace("  ", "\xa0\xa0").replace("label: ", "label:\xa0"),
    "exponent": BODY.replace("1000000", "1e6"),
    "group in the body": BODY.replace("defaults:\n  - override /soil", "soil"),
    "no override keyword": BODY.replace("override /", ""),
}


# Release 1 read each of these back as it was written. Most are too short, or too unlike prose, for a guess by language.
WESTERN = ["a: 1", "label: ü", "label: ÅÄÖ\n", "a:\xa01\n", "1½;2\n", "–1;–2\n–3;–4\n", "Höhe (m²);€\n1\xa0000;2\n"]
WESTERN += ["seed: 1  # coding: latin-1 é\n", "x;z\n" + "5,25;0,31\n" * 900 + "6;–1\n"]
OTHERS = ["label: 挖掘机\n", "# ═══ 🚜 ═══\na: 1\n", "# " + "─" * 70 + "\na: 1\n", "# Глубина\n1;2\n"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_short_texts_read_as_they_were_written(encoding):
    for text in WESTERN + (OTHERS if encoding in UNICODE else []):
        for saved in (text, text + "\n"):  # An even number of bytes may also be UTF-16.
            assert decoded(saved.replace("\n", "\r\n").encode(encoding)) == saved
            assert decoded(saved.encode(encoding)) == saved


@pytest.mark.parametrize(("heading", "encoding"), [("šťava", "cp1250"), ("Глубина", "cp1251"), ("距離、深さ", "cp932")])
def test_numbers_survive_a_heading_in_another_code_page(heading, encoding):
    assert decoded(f"{heading}\n1;-2\n3;-4\n".encode(encoding)).endswith("\n1;-2\n3;-4\n")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    cfg = load_config(
        ["+experiment=mine"], [write_config(tmp_path_factory.mktemp("conf"), "experiment/mine.yaml", HEADER + BODY)]
    )
    assert (cfg.soil.name, cfg.label, cfg.max_iterations, cfg.sim.decimation) == ("soft", "été", 1_000_000, 3)
    return cfg


@pytest.mark.parametrize("form", FORMS)
def test_an_experiment_means_the_same_however_it_is_saved(form, clean, tmp_path):
    assert (
        differences(
            clean, load_config(["+experiment=mine"], [write_config(tmp_path, "experiment/mine.yaml", FORMS[form])])
        )
        == {}
    )


@pytest.mark.parametrize("name", ["mine.yml", "mine.YAML"])
def test_other_extensions_are_found(name, clean, tmp_path):
    assert (
        differences(
            clean, load_config(["+experiment=mine"], [write_config(tmp_path / "a b=é", f"experiment/{name}", BODY)])
        )
        == {}
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("seed: 1\nlabel: a\nseed: 2\n", "'seed' is set twice, on lines 1 and 3"),
        ("sim:\n\tdecimation: 3\n  substep: 0.01\n", "line 2: the indentation mixes tabs and spaces"),
        ("soil:\n  cohesoin: 2000\n", "Did you mean 'soil.cohesion'?"),
        ("soil.cohesion: 2000\n", "nest the parts"),
        ("soil: {friction_angle: 35}\n", "not degrees"),
        ("hydra: MULTIRUN\n", "must hold further keys"),
        ("seed: [1\n", "not valid YAML"),
        ("seed:1\n", "a space after each colon"),
        ("```yaml\nseed: 1\n```\n", "Markdown"),
        ("# nothing\n", "holds no settings"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not valid YAML"),
        ("label: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ("a: &a [*a]\n", "alias"),
        ("# " + "x" * 1_000_000, "larger than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_experiment_is_refused_with_its_file_and_the_cause(content, expected, tmp_path):
    message = refusal(["+experiment=mine"], [write_config(tmp_path, "experiment/mine.yaml", content)])
    assert expected in message
    assert "mine.yaml" in message


TOO_MUCH = {
    "a list just under 1 MB": "a: [" + "1," * 499_000 + "]",
    "one value too many": "".join(f"k{n}: 1\n" for n in range(100_000)),
    "aliases of aliases": "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
    "merges of merges": "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n},*a{n}]}}\n" for n in range(25)),
    "aliases of a long text": f"a: &a {'x' * 500_000}\nb: [{'*a,' * 50_000}]",
    "nesting": "a: " + "[" * 40 + "]" * 40,
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_too_many_values_are_refused_before_any_is_built(kind, tmp_path, monkeypatch):
    monkeypatch.delattr("yaml.compose")
    with pytest.raises(HardpanError, match=r"more than (100,000 values|32 deep)"):
        read_yaml(write_config(tmp_path, "big.yaml", TOO_MUCH[kind]) / "big.yaml")


def test_the_limit_counts_values_and_not_their_keys(tmp_path, monkeypatch):
    monkeypatch.setattr("hardpan.config.files.MAX_VALUES", 5)
    text = "a: &a {x: 1}\nb: *a\n"
    assert read_yaml(write_config(tmp_path, "a.yaml", text) / "a.yaml") == {"a": {"x": 1}, "b": {"x": 1}}


def test_an_experiment_that_names_no_real_preset_is_refused(tmp_path):
    message = refusal(["+experiment=mine"], [write_config(tmp_path, "experiment/mine.yaml", "soil: sofft\n")])
    assert "soil=sofft" in message
    assert "Did you mean 'soft'?" in message


def test_unquoted_text_stays_text(tmp_path):
    content = "label: 1.10\npurpose: 123_4\nlogger: {group: off}\ncluster: {time: 24:00:00}\n"
    cfg = load_config(["+experiment=mine"], [write_config(tmp_path, "experiment/mine.yaml", content)])
    assert (cfg.label, cfg.options.purpose, cfg.logger.group, cfg.cluster.time) == ("1.10", "123_4", "off", "24:00:00")


def test_a_users_file_wins_over_a_shipped_one_of_the_same_name(tmp_path):
    assert (
        load_config(["+experiment=hard_soil"], [write_config(tmp_path, "experiment/hard_soil.yaml", "seed: 9")]).seed
        == 9
    )


def test_a_users_config_yaml_changes_the_defaults(tmp_path):
    assert load_config(["soil=soft"], [write_config(tmp_path, "config.yaml", "seed: 9")]).seed == 9


def test_one_name_with_two_extensions_is_refused(tmp_path):
    write_config(write_config(tmp_path, "experiment/mine.yaml", BODY), "experiment/mine.yml", BODY)
    assert "same name" in refusal(["+experiment=mine"], [tmp_path])


def test_a_soil_that_builds_on_a_preset_is_named_after_its_own_file(tmp_path):
    write_config(tmp_path, "soil/clay.yml", "\ufeff---\r\ndefaults: [random]\r\ncohesion: 4e4\r\n")
    soil = load_config(["soil=clay"], [tmp_path]).soil
    assert (soil.name, soil.cohesion, soil.unit_weight) == ("clay", (4e4, 4e4), (17e3, 22e3))


@pytest.mark.parametrize(("group", "base"), [("machine", "generic_14t"), ("suite", "default")])
def test_a_machine_or_suite_is_named_after_its_own_file_too(group, base, tmp_path):
    write_config(tmp_path, f"{group}/mine.yaml", f"defaults: [{base}]\n")
    assert getattr(load_config([f"{group}=mine"], [tmp_path]), group).name == "mine"


def test_a_machine_saved_on_windows_is_the_same_machine(tmp_path):
    text = (conf_dir() / "machine/generic_14t.yaml").read_text().replace("\n", "\r\n")
    write_config(tmp_path, "machine/mine.yml", text.encode("utf-8-sig"))
    assert load_config(["machine=mine"], [tmp_path]).machine == load_config().machine


def test_a_preset_keeps_its_global_header_below_a_comment(tmp_path):
    write_config(tmp_path, "agent/big.yaml", f"\ufeff# mine\n{HEADER}defaults: [default@agent]\nnum_envs: 8192\n")
    assert load_config(["agent=big"], [tmp_path]).num_envs == 8192


def test_a_file_that_includes_itself_is_refused(tmp_path):
    assert "includes itself" in refusal(["soil=soft"], [write_config(tmp_path, "soil/soft.yaml", "defaults: [soft]")])


def test_written_yaml_reads_back_the_same(tmp_path):
    data = {"texts": ["1e6", "24:00:00", "off", "007", "123_4", "", "~", "a\n\tb", "```"], "numbers": [1e-5, 1e22, 3]}
    assert read_yaml(write_config(tmp_path, "a.yaml", dump_yaml(data)) / "a.yaml") == data


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(HardpanError, match="nowhere does not exist"):
        load_config([], [tmp_path / "nowhere"])
