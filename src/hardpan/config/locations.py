"""Where the shipped configs lie: in a checkout beside `src/`, in a wheel inside the package."""

from pathlib import Path

PACKAGE_DIR = Path(__file__).resolve().parents[1]


def checkout_root() -> Path | None:
    """The checkout, worktree or code snapshot that this code runs from. None for an installed wheel."""
    root = PACKAGE_DIR.parents[1]
    return root if PACKAGE_DIR.parent.name == "src" and (root / "conf" / "config.yaml").is_file() else None


def conf_dir() -> Path:
    root = checkout_root()
    return root / "conf" if root else PACKAGE_DIR / "conf"
