"""The sandbox in which a session is restored, as edits and captures see it: by the paths that the agent used."""

import shlex
from pathlib import Path, PurePosixPath

from stallwatch.batch.attribution.restoring.edits import DoesNotApply, FileEdit
from stallwatch.batch.attribution.restoring.trees import Blobs, Folder, read_text, write_text
from stallwatch.batch.attribution.runners.box import HOME, Box


class Bench:
    """An open sandbox, with the workspace and /tmp as folders."""

    def __init__(self, box: Box, files: Folder, blobs: Blobs, has_image: bool) -> None:
        self.box = box
        self.files = files
        self.scratch = Folder(box.scratch, blobs)
        self._has_image = has_image

    def name_of(self, path: str) -> str | None:
        """The path from the workspace's top. None if it lies outside."""
        place = PurePosixPath(path)
        return str(place.relative_to(self.box.top)) if place.is_relative_to(self.box.top) else None

    def is_in_container(self, path: str) -> bool:
        """Whether only the container itself has the file."""
        return self._has_image and self.name_of(path) is None and _in_scratch(path) is None

    def text_of(self, path: str) -> str | None:
        """Raises DoesNotApply if the file cannot be reached."""
        try:
            return read_text(self._file(path))
        except (OSError, ValueError) as error:
            raise DoesNotApply(f"cannot be read ({_cause(error)})", contradicts=False) from None

    def apply(self, edit: FileEdit) -> None:
        """Raises DoesNotApply. An edit of something that is neither in the workspace nor in /tmp is passed over."""
        if not self._has(edit.path):
            return
        text = edit.change(None if edit.replaces_all else self.text_of(edit.path))
        try:
            if edit.moves_to or text is None:
                self._remove(edit.path)
            if text is not None and self._has(target := edit.moves_to or edit.path):
                write_text(self._file(target), text)
        except (OSError, ValueError) as error:
            raise DoesNotApply(f"cannot be written ({_cause(error)})", contradicts=False) from None

    async def script_for(self, edit: FileEdit) -> str:
        """A script that makes the edit to a file that only the container has."""
        path = shlex.quote(edit.path)
        status, content = await self.box.run(f"cat {path}")
        text = edit.change(content.decode(errors="surrogateescape") if status == 0 else None)
        if text is None:
            return f"rm -f {path}"
        return f'mkdir -p "$(dirname {path})" && printf %s {shlex.quote(text)} > {path}'

    def drop_scratch(self, path: str) -> None:
        """So that no later command runs an earlier version of a script whose last one is lost."""
        if self.name_of(path) is None and (name := _in_scratch(path)):
            file = self.scratch.inside(name)
            if file and file.is_file():
                file.unlink()

    def _has(self, path: str) -> bool:
        return self.name_of(path) is not None or _in_scratch(path) is not None

    def _remove(self, path: str) -> None:
        place = PurePosixPath(path)
        (self._file(str(place.parent)) / place.name).unlink(missing_ok=True)  # a link goes, and not what it leads to

    def _file(self, path: str) -> Path:
        name = self.name_of(path)
        file = self.files.inside(name) if name is not None else self.scratch.inside(_in_scratch(path) or ".")
        if file is None:
            raise ValueError("a link leads out of the workspace")
        return file


def _in_scratch(path: str) -> str | None:
    place = PurePosixPath(f"{HOME}{path[1:]}" if path.startswith("~/") else path)
    return str(place.relative_to("/tmp")) if place.is_relative_to("/tmp") else None


def _cause(error: OSError | ValueError) -> str:
    """Without the path on this machine, or the file's text."""
    if isinstance(error, UnicodeError):
        return "its text is not Unicode"
    return (error.strerror or "").lower() if isinstance(error, OSError) else str(error)
