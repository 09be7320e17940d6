"""Files that are either written whole or left as they were."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any


@contextlib.contextmanager
def replacing(destination: Any) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of ``destination`` once it is complete and on the disk."""
    path = Path(destination).expanduser()
    is_redirected = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if is_redirected or (path.exists() and not path.is_file()):  # or a pipe, or a device
        with path.open("ab") as stream:
            yield stream
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise type(error)(error.errno, error.strerror, str(destination)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
