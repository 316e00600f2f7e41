"""`model_<N>.pt`: the networks, the config that describes them, and what a resumed run needs."""

import pickle
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hardpan.config import Config, config_from_dict, load_config, stored_config
from hardpan.config.names import RECIPE
from hardpan.storage.atomic import replacing
from hardpan.storage.documents import Format
from hardpan.storage.redaction import on_every_text, without_secrets

CHECKPOINT = Format(kind="checkpoint", version=1, max_megabytes=8192)


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    run_id: str
    iteration: int  # completed
    samples: int
    level: float
    physics_version: int
    observation_widths: dict[str, int]  # by group
    actor: dict[str, Tensor]
    critic: dict[str, Tensor]
    training: dict[str, Any] | None  # optimiser, curriculum, envs and random state; None in a shared policy


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    config = on_every_text(checkpoint.config.to_dict(), without_secrets)
    # Through a file object, a full disk is an OSError and the bytes do not depend on the file's name.
    with replacing(path) as unfinished, unfinished.open("wb") as file:
        try:
            torch.save(CHECKPOINT.stamp(vars(checkpoint) | {"config": config}), file)
        except RuntimeError as error:
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def read_checkpoint(path: Path) -> Checkpoint:
    CHECKPOINT.check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            CHECKPOINT.check_size(sum(entry.file_size for entry in archive.infolist()), path)
            if archive.testzip() is not None:  # torch itself would load flipped bits
                raise CHECKPOINT.damaged(path, "a checksum does not match")
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise CHECKPOINT.damaged(path, "it holds more than tensors and plain data") from error
    except (zipfile.BadZipFile, zlib.error, OSError, RuntimeError, EOFError, ValueError) as error:
        raise CHECKPOINT.damaged(path, str(error).partition("\n")[0] or "it ends early") from error
    document = CHECKPOINT.accept(stored, path)
    try:
        fields = {name: document[name] for name in Checkpoint.__dataclass_fields__}
    except KeyError as error:
        raise CHECKPOINT.damaged(path, f"it has no entry {error}") from error
    fields["config"] = stored_config(fields["config"], path)
    return Checkpoint(**fields)


def shareable_config(config: Config) -> Config:
    """The recipe and its suite, over the defaults. The other keys hold its author's paths, accounts and notes."""
    trained = config.to_dict()
    for terrain in (trained["terrain"], *(case["terrain"] for case in trained["suite"]["cases"].values())):
        if bank := terrain.get("bank"):
            terrain["bank"] = Path(bank).name
    suite = {"suite": trained["suite"], "pinned": ["suite"]} if config.pins("suite") else {}
    return config_from_dict(load_config([]).to_dict() | {key: trained[key] for key in (*RECIPE, "choices")} | suite)


def write_policy_only(source: Path, target: Path) -> None:
    """A small copy for sharing: it plays and can be fine-tuned, but not resumed."""
    checkpoint = read_checkpoint(source)
    write_checkpoint(target, replace(checkpoint, config=shareable_config(checkpoint.config), training=None))
