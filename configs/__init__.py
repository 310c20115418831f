"""The YAML presets and their typed schema."""
