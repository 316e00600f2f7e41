import hashlib

from hardpan.config import departures, differences, fingerprint, load_config


def test_a_fingerprint_is_the_hash_of_canonical_json():
    assert fingerprint({"b": 1.0, "a": (0.5, "x")}) == hashlib.sha256(b'[{"a":[0.5,"x"],"b":1}]').hexdigest()[:16]


def test_a_sections_fingerprint_follows_its_values_and_not_their_spelling():
    soil = load_config(["soil.cohesion=2e4"]).soil
    assert fingerprint(soil) == fingerprint(load_config(["soil.cohesion=[20000,20000]", "seed=3"]).soil)
    assert fingerprint(soil) == fingerprint(soil.model_dump())
    assert fingerprint(soil) != fingerprint(load_config(["soil.cohesion=20001"]).soil)


def test_differences_give_both_values_and_ignore_how_they_were_typed():
    assert differences(load_config(["seed=0"]), load_config(["sim.decimation=3"])) == {"sim.decimation": (6, 3)}


def test_departures_name_groups_and_then_single_values():
    cfg = load_config(["+experiment=hard_soil", "soil.cohesion=5e4", "seed=0", "output_root=/elsewhere"])
    assert departures(cfg) == {"experiment": "hard_soil", "soil": "default_hard_soil_mix", "soil.cohesion": [5e4, 5e4]}
    assert departures(load_config()) == {}
