"""Folders of a user's own config files."""

import pytest

from hardpan.config import load_config
from hardpan.errors import HardpanError


def write_config(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def refusal(overrides, config_dirs=()) -> str:
    with pytest.raises(HardpanError) as caught:
        load_config(overrides, config_dirs)
    return str(caught.value)
