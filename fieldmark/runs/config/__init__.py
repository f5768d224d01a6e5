"""From YAML to stages that are ready to build."""
