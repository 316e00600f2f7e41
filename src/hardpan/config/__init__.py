"""Composing and validating configs."""

from hardpan.config.comparing import departures, differences, fingerprint
from hardpan.config.composing import load_config
from hardpan.config.root import Config, config_from_dict, stored_config

__all__ = ["Config", "config_from_dict", "departures", "differences", "fingerprint", "load_config", "stored_config"]
