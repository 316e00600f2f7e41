"""`mode=speed`: throughput beside its peers."""

import secrets
from datetime import UTC, datetime
from typing import Any

from app.command import Command
from hardpan.config.modes.speed import Options
from hardpan.errors import import_extra
from hardpan.formats.atomic import write_text
from hardpan.formats.documents import write_json
from hardpan.formats.speed import SPEED
from hardpan.report.speed_tables import describe_setting, speed_tables
from hardpan.report.tables import say

_SHARED_TURN = "m445_excavation_shared_turn_w_cabin"


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg, console = command.cfg, command.console
    if "steps" in options.parts:
        import_extra("mujoco", "speed")
    if cfg.smoke:
        sizes = {"env_counts": (cfg.num_envs, 8 * cfg.num_envs), "repeats": 1, "seconds": 0.01, "cold_start": False}
        options = options.model_copy(update={key: size for key, size in sizes.items() if not cfg.typed(key)})
    turning = cfg.updated({"task": command.compose([f"task={_SHARED_TURN}", f"smoke={cfg.smoke}"]).task})

    from hardpan.studies.speed.study import SpeedStudy

    record = SpeedStudy(cfg, turning, options, on_progress=lambda line: say(console, line, "dim")).run()
    folder = cfg.output_root.absolute() / "speed" / f"{datetime.now(UTC):%y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    setting, lines = describe_setting(record["setting"]), []
    for table in speed_tables(record):
        table.print(console)
        lines += table.as_markdown(level=2)
    write_json(folder / "speed.json", SPEED, record)
    write_text(folder / "report.md", "\n".join(["# Speed", "", setting, "", *lines]))
    say(console, f"\n{setting}\nReport: {folder / 'report.md'}")
    return {"record": folder / "speed.json", "report": folder / "report.md", **record}
