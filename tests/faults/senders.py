"""Where the events come from. Each sender keeps the ledger of what millrace owes it.

An event is its number. Every STRANGE-th does not fit its column, and must end as a reject of each sink."""

import http.client
import random
from pathlib import Path

STRANGE = 5000
CONTINUED = 7  # every so many events in a file have a second line


class LogFile:
    """Is owed all that it wrote."""

    def __init__(self, folder: Path, rng: random.Random) -> None:
        folder.mkdir()
        self.path, self.rng = folder / "app.log", rng
        self.written = self.rotations = 0

    def write(self, count: int) -> None:
        numbers = range(self.written, self.written + count)
        with self.path.open("a") as file:
            file.write("".join([f"{n}\n" if n % CONTINUED else f"{n}\n more\n" for n in numbers]))
        self.written += count
        if self.rng.random() < 0.03:
            self.rotations += 1
            self.path.rename(f"{self.path}.{self.rotations}")


class Poster:
    """Is owed what was answered 200. It repeats nothing, so nothing may come twice."""

    BATCH = 100

    def __init__(self, port: int) -> None:
        self.port = port
        self.batches = 0
        self.acknowledged: list[int] = []

    def post(self) -> None:
        batch = self.batches
        self.batches += 1
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        try:
            connection.request("POST", "/", "\n".join(map(str, range(batch * self.BATCH, self.batches * self.BATCH))))
            if connection.getresponse().status == 200:
                self.acknowledged.append(batch)
        except (OSError, http.client.HTTPException):
            pass
        finally:
            connection.close()
