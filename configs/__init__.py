"""The YAML presets and their typed schema."""

from resight.common.errors import ResightError
from resight.configs.loading import PRESETS, load_config
from resight.configs.schema import Config

__all__ = ["PRESETS", "Config", "ResightError", "load_config"]
