"""The models that a new installation serves until its federation has trained one."""

from pathlib import Path


def starter_file(task: str) -> Path:
    """Where the task's starter model is, if it has one."""
    return Path(__file__).with_name(f"{task}.safetensors")
