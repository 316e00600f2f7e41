import shlex
import shutil
from pathlib import Path

import pytest
import torch

from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import describe_contract, describe_suite
from hardpan.evaluation.promotion.kept_results import read_summary
from hardpan.evaluation.promotion.recording import record_benchmark
from hardpan.evaluation.promotion.requirements import Evidence
from hardpan.evaluation.results import read_result, write_result
from hardpan.evaluation.setting import settled
from hardpan.policies.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from hardpan.runs.references import locate_checkpoint
from hardpan.storage.documents import file_sha256
from tests.builders.episodes import episode, result
from tests.builders.runs import config, contents, finished_run, pages, shares

pytestmark = pytest.mark.slow


def trained(folder, *overrides, at_top_level=(20_000, 40_000)):
    run = finished_run(folder, *overrides, rows=[shares(at_top_level=count) for count in at_top_level])
    for iteration in range(1, len(at_top_level) + 1):
        weights = {"weight": torch.full((2,), float(iteration))}
        saved = Checkpoint(run.config(), run.id, iteration, 10, 100.0, 1, {"policy": 2}, weights, weights, {"x": 1})
        write_checkpoint(run.checkpoint_path(iteration), saved)
    return run


def benchmark(folder, policy, successes, *overrides):
    """Store a result of 100 episodes, as a benchmark would, and return what it would print."""
    cfg = config(folder)
    found = locate_checkpoint(policy, cfg.output_root, cfg.ledger_dir)
    described = {"run_id": found.run_id, "iteration": found.iteration, "sha256": file_sha256(found.path)}
    described["reference"] = str(found.path)
    episodes = [episode("desired_full" if number < successes else "time_out") for number in range(100)]
    archive = cfg.output_root / "fee_benchmarks"
    path = archive / f"batch{len(list(archive.glob('*')))}" / "benchmark_results_default.json"
    write_result(path, result(episodes, policy, *overrides, path=str(found.path), **described))
    return "\n".join(record_benchmark(cfg, [path]))


def challenger(folder, successes):
    run = trained(folder)
    benchmark(folder, run.id, successes)
    return run


def champion(cli, condition="default"):
    return locate_checkpoint(f"promoted:{condition}", cli.output_root, cli.ledger_dir)


@pytest.fixture
def first(cli, tmp_path):
    run = challenger(tmp_path, 50)
    assert cli.json("mode=promote", f"policy={run.id}")["promoted"]
    return run


def test_promotion_copies_weights_config_and_results_without_home_paths(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run = challenger(tmp_path, 50)
    before = contents(cli.ledger_dir)
    assert not cli.json("mode=promote", f"policy={run.id}", "dry_run=true")["promoted"]
    assert contents(cli.ledger_dir) == before
    folder = Path(cli.json("mode=promote", f"policy={run.id}")["folder"])
    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    assert sizes.keys() == {"model_2.pt", "config.yaml", "summary_default.json", "pairing_default.npz"}
    assert sizes["summary_default.json"] + sizes["pairing_default.npz"] < 30_000
    table = pages(cli.ledger_dir)["latest.md"].splitlines()[3:7]
    assert table[0].startswith("| Condition | Best checkpoint |") and "| none |" in table[3]
    assert f"`{run.id}@2`" in table[2] and "| default | 50.0% (40.4% to 59.6%) | 0.0% |" in table[2]
    assert read_checkpoint(champion(cli).path).actor["weight"].tolist() == [2, 2]
    assert f"**Best:** [`{run.id}@2`]" in pages(cli.ledger_dir)["latest.md"]
    assert not any(str(tmp_path).encode() in content for content in contents(cli.ledger_dir).values())


def test_a_benchmark_is_recorded_once_with_its_run(cli, tmp_path):
    run = challenger(tmp_path, 50)
    benchmark(tmp_path, run.id, 50)
    page = pages(cli.ledger_dir)["done.md"]
    assert page.count(f"benchmark of `{run.id}@2`") == 1 and "on `generic_14t`" in page
    assert "| default | 100 | 50.0% (40.4% to 59.6%) | 0.0% | 100.0% | 0.0% | 50.0% |" in page


def test_in_a_fresh_clone_a_better_benchmark_prints_the_command_that_promotes_it(cli, tmp_path, first):
    shutil.rmtree(cli.output_root)
    close, better = trained(tmp_path), trained(tmp_path)
    assert benchmark(tmp_path, close.id, 52) == ""
    verdict, command = benchmark(tmp_path, better.id, 80).splitlines()
    assert f"beats {first.id}@2" in verdict
    document = cli.json(*shlex.split(command)[3:])
    assert document["promoted"]
    assert "Success +30.0%" in document["reasons"][0]
    assert champion(cli).run_id == better.id


def test_marking_a_case_out_of_distribution_does_not_lift_the_conditions_guards(cli, tmp_path):
    run = trained(tmp_path)
    benchmark(tmp_path, run.id, 50, "suite.cases.default.out_of_distribution=true")
    folder = Path(cli.json("mode=promote", f"policy={run.id}")["folder"])
    assert read_summary(folder / "summary_default.json")["out_of_distribution"] is False


def test_a_person_can_overrule_and_retract_with_recorded_reasons(cli, tmp_path, first):
    close = challenger(tmp_path, 52)
    refused = cli("mode=promote", f"policy={close.id}", "json=true")
    assert (refused.code, refused.json["promoted"], champion(cli).run_id) == (1, False, first.id)
    assert "takes the reason" in cli.refusal("mode=promote", f"policy={close.id}", "overrule=true")
    assert cli.json("mode=promote", f"policy={close.id}", "overrule=Smoother, on the machine")["promoted"]
    assert champion(cli).run_id == close.id
    said = cli("mode=promote", "condition=default", "retract=It was not").out
    assert f"Retracted {close.id}@2; 'default' goes to {first.id}@2." in said
    assert champion(cli).run_id == first.id
    latest = pages(cli.ledger_dir)["latest.md"]
    assert "overruling the rule: Smoother, on the machine" in latest
    assert f"retracted `{close.id}@2` for `default`: It was not" in latest
    assert "already holds" in cli.refusal("mode=promote", f"policy={first.id}")


def test_a_dry_run_of_a_retraction_writes_nothing(cli, first):
    (cli.ledger_dir / "latest.md").unlink()  # which any write would bring back
    before = contents(cli.ledger_dir)
    said = cli("mode=promote", "condition=default", "retract=Just asking", "dry_run=true").out
    assert f"Would retract {first.id}@2; 'default' has no other champion." in said
    assert contents(cli.ledger_dir) == before


def test_promotion_needs_that_benchmark_of_that_very_checkpoint(cli, tmp_path):
    run = trained(tmp_path, at_top_level=(40_000, 50_000))
    benchmark(tmp_path, f"{run.id}@1", 90)
    benchmark(tmp_path, run.id, 90, "contract.seed=3")
    refusal = cli.refusal("mode=promote", f"policy={run.id}", "overrule=I insist")
    assert f"mode=benchmark policy={run.id}@2 task=fee_excavation suite=default contract=fast" in refusal
    assert "asphalt_like" in cli.refusal("mode=promote", f"policy={run.id}@1", "condition=hard_soil")


def test_smoke_runs_and_checkpoints_too_early_to_judge_are_refused_even_when_overruled(cli, tmp_path):
    smoke, real = trained(tmp_path, "smoke=true"), trained(tmp_path)
    for policy, reason in ((smoke.id, "smoke run"), (f"{real.id}@1", "20,000 episodes at level 100, of the 40,000")):
        assert benchmark(tmp_path, policy, 100) == ""
        assert reason in cli.refusal("mode=promote", f"policy={policy}", "overrule=I insist")
    assert "one of your runs" in cli.refusal("mode=promote", "policy=scripted:dig")
    assert smoke.id not in str(contents(cli.ledger_dir))


def test_a_champion_from_older_physics_is_marked_and_must_be_benchmarked_again(cli, tmp_path, first, monkeypatch):
    for module in ("hardpan.evaluation.contracts", "hardpan.runs.ledger.page_blocks"):
        monkeypatch.setattr(f"{module}.PHYSICS_VERSION", 1000)
    better = challenger(tmp_path, 90)
    assert "older physics version" in pages(cli.ledger_dir)["latest.md"]
    assert "mode=benchmark policy=promoted:default" in cli.refusal("mode=promote", f"policy={better.id}")
    benchmark(tmp_path, "promoted:default", 50)
    assert cli.json("mode=promote", f"policy={better.id}")["promoted"]
    assert "older physics version" not in pages(cli.ledger_dir)["latest.md"]


def test_promoted_results_do_not_say_where_their_author_kept_the_checkpoint(cli, tmp_path, first):
    (kept,) = champion(cli).path.parent.glob("*.json")
    assert str(tmp_path) not in kept.read_text(encoding="utf-8")


def test_a_team_defines_its_own_condition(cli, tmp_path):
    run = trained(tmp_path)
    own = cli.ledger_dir / "conditions.yaml"
    own.write_text("seed3: {task: fee_excavation, suite: default, contract: fast, overrides: [contract.seed=3]}\n")
    assert "first champion of 'seed3'" in benchmark(tmp_path, run.id, 90, "contract.seed=3")
    assert cli.json("mode=promote", f"policy={run.id}")["condition"] == "seed3"
    own.write_text("seed3: {task: fee_excavation, contract: fast}\n")
    assert "seed3.suite: Field required" in cli.refusal("mode=promote", f"policy={run.id}")


@pytest.mark.parametrize("changed", ["summary_default.json", "pairing_default.npz"])
def test_promoted_files_that_were_changed_are_refused(cli, tmp_path, first, changed):
    weights, better = champion(cli).path, challenger(tmp_path, 90)
    for path in (weights, weights.with_name(changed)):
        path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(HardpanError, match="does not match the checksum"):
        champion(cli)
    assert "changed after its promotion" in cli.refusal("mode=promote", f"policy={better.id}")


def test_an_earlier_releases_champion_can_take_another_condition_and_be_challenged(cli, tmp_path, first, monkeypatch):
    monkeypatch.setattr("hardpan.policies.checkpoints.shareable_config", lambda cfg: cfg.updated({"label": "later"}))
    (cli.ledger_dir / "conditions.yaml").write_text("again: {task: fee_excavation, suite: default, contract: fast}")
    benchmark(tmp_path, "promoted:default", 50)
    assert cli.json("mode=promote", "policy=promoted:default", "condition=again")["promoted"]
    shutil.rmtree(cli.output_root)
    better = challenger(tmp_path, 80)
    assert "Success +30.0%" in cli.json("mode=promote", f"policy={better.id}", "condition=again")["reasons"][0]


def test_a_promotion_that_holds_whole_results_is_still_challenged(cli, tmp_path, monkeypatch):
    def as_release_1_did(folder, name, kept):
        write_result(folder / f"benchmark_results_{name}.json", kept)

    with monkeypatch.context() as patch:
        patch.setattr("hardpan.evaluation.promotion.promote.keep_result", as_release_1_did)
        folder = Path(cli.json("mode=promote", f"policy={challenger(tmp_path, 50).id}")["folder"])
    before = contents(folder)
    shutil.rmtree(cli.output_root)
    assert "Success +30.0%" in cli.json("mode=promote", f"policy={challenger(tmp_path, 80).id}")["reasons"][0]
    assert contents(folder) == before
    assert len(read_result(folder / "benchmark_results_default.json")["episodes"]) == 100


@pytest.mark.parametrize(
    ("experiment", "condition", "implied"),
    [
        ("field", "field_digging", "tracked_22t_in_field"),
        ("grading", "field_grading", "grading_on_tracked_22t_in_field"),
    ],
)
def test_an_experiments_condition_is_its_own_benchmark_and_takes_no_implied_name(
    tmp_path, experiment, condition, implied
):
    run, evidence = config(tmp_path, f"+experiment={experiment}"), Evidence(config(tmp_path, "mode=promote"))
    own = settled(config(tmp_path, "mode=benchmark", f"suite={experiment}"), run)
    cases = {case["hash"] for case in describe_suite(own).values()}
    assert evidence.requirement(condition, run).hashes == (describe_contract(own)["hash"], cases)
    assert [*evidence.implied(run)] == [implied]
    on_the_default_machine = config(tmp_path, "task=grading" if experiment == "grading" else "sensors=field")
    assert [*evidence.implied(on_the_default_machine)] == [experiment]
