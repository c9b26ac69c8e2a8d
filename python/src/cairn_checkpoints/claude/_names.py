"""A transcript is the session `[ROOT/]claude/PROJECT/ID`, and a subkey is its sub-session `…/ID/SUBPATH`.

Slashes in the project and the id are escaped, so that two keys never get one name. So are characters that a name may
not have. The TypeScript store gives the same names.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

_ESCAPED = re.compile("[%/\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ESCAPE = re.compile("%(?:u([0-9A-F]{4})|([0-9A-F]{2}))")


@dataclass(frozen=True)
class Transcript:
    root: str | None
    """The session that the store keeps everything under. The token may be limited to it."""
    project_key: str
    session_id: str
    subpath: str | None = None

    @property
    def main(self) -> str:
        return project_prefix(self.root, self.project_key) + _escape("session_id", self.session_id)

    @property
    def session(self) -> str:
        if self.subpath is None:
            return self.main
        if self.subpath == "":
            raise ValueError("A key's subpath must not be empty: leave it out for the main transcript")
        return f"{self.main}/{_escape('subpath', self.subpath).replace('%2F', '/')}"

    @property
    def ancestors(self) -> list[str]:
        """The sessions that it lies under, outermost first."""
        return [name for name in (self.root, self.subpath and self.main) if name]


def store_prefix(root: str | None) -> str:
    return "claude/" if root is None else f"{root}/claude/"


def project_prefix(root: str | None, project_key: str) -> str:
    return f"{store_prefix(root)}{_escape('project_key', project_key)}/"


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1] or found[2], 16)), text)


def _escape(field: str, text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"A key's {field} must be a str, not {type(text).__name__}")
    return _ESCAPED.sub(lambda found: f"%{'u' if ord(found[0]) > 0xFF else ''}{ord(found[0]):02X}", text)
