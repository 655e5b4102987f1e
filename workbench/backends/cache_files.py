"""numba's cache, made to treat a damaged file as a missing one."""

import pickle
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numba.core.serialize import dumps


@dataclass(frozen=True)
class CheckedFiles:
    """Wraps one kernel's index and data files. An entry carries its key and a checksum.

    numba raises on a file that it cannot unpickle, and runs the damaged code in one that it can.
    """

    files: Any

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling garbage can raise anything
            if (checked := self.files.load(key)) is None:
                return None
            checksum, entry = checked
            if zlib.crc32(entry) == checksum:
                saved_key, kernel = pickle.loads(entry)
                if saved_key == key:
                    return kernel
        self.flush()  # the index may be at fault, so it starts again
        return None

    def save(self, key: Any, kernel: Any) -> None:
        entry = dumps((key, kernel))
        with suppress(Exception):  # a cache that cannot be mended only means compiling again
            self.files.save(key, (zlib.crc32(entry), entry))

    def flush(self) -> None:
        with suppress(OSError):
            self.files.flush()
