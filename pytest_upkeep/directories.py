"""The per-user directories, which all repositories share."""

from pathlib import Path

import platformdirs


def get_user_config_directory() -> Path:
    return platformdirs.user_config_path("upkeep")


def get_user_data_directory() -> Path:
    return platformdirs.user_data_path("upkeep")


def get_user_state_directory() -> Path:
    return platformdirs.user_state_path("upkeep")
