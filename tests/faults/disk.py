"""What a disk can do to a spool: fill up, lose what was not synced, and rot."""

import random
import subprocess
from pathlib import Path

PAGE = 4096


class Disk:
    """Give `env` to millrace. See disk.c."""

    def __init__(self, folder: Path, spool: Path, rng: random.Random) -> None:
        self.folder, self.spool, self.rng = folder, spool, rng
        folder.mkdir()
        library, source = folder / "disk.so", Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
        (folder / "synced").touch()
        self.env = {"LD_PRELOAD": str(library), "FAULT_DISK": str(folder)}
        self._synced: dict[int, int] = {}

    def switch(self, name: str, *, on: bool) -> None:
        if on:
            (self.folder / name).touch()
        else:
            (self.folder / name).unlink(missing_ok=True)

    def _segments(self) -> list[Path]:
        return sorted(self.spool.glob("*.log"))

    def cut_power(self) -> None:
        """Of what was not synced, nothing survives, or its start, or some of its pages."""
        journal = self.folder / "synced"
        for line in journal.read_text().split("\n")[:-1]:
            inode, size = map(int, line.split())
            self._synced[inode] = size
        journal.write_text("")
        for segment in self._segments():
            size = segment.stat().st_size
            safe = min(self._synced.get(segment.stat().st_ino, 0), size)
            end = self.rng.choice([safe, self.rng.randint(safe, size), size])
            with segment.open("r+b") as file:
                file.truncate(end)
                for page in range(safe - safe % PAGE, end, PAGE):
                    if self.rng.random() < 0.3:
                        start = file.seek(max(page, safe))
                        file.write(bytes(min(page + PAGE, end) - start))

    def flip_a_bit(self) -> bool:
        segments = [segment for segment in self._segments() if segment.stat().st_size > 0]
        if not segments:
            return False
        segment = self.rng.choice(segments)
        with segment.open("r+b") as file:
            at = file.seek(self.rng.randrange(segment.stat().st_size))
            byte = file.read(1)[0] ^ 1 << self.rng.randrange(8)
            file.seek(at)
            file.write(bytes([byte]))
        return True
