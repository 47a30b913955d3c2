"""Certificates, and a TLS listener to put in front of a server that has none."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support import free_port, wait_until


class Certificates:
    """An authority `ca`; `server`, signed by it for the name localhost alone; `client`, signed by it; and `stranger`,
    an authority that signed nothing. Each is NAME.crt and NAME.key in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        self._make("ca")
        self._make("stranger")
        self._make("server", *signed, "-addext", "subjectAltName=DNS:localhost")
        self._make("client", *signed)

    def openssl(self, *arguments: str) -> None:
        subprocess.run(["openssl", *arguments], cwd=self.folder, check=True, capture_output=True)

    def _make(self, name: str, *more: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        self.openssl("req", "-x509", *key, "-subj", f"/CN={name}", "-days", "2", "-out", f"{name}.crt", *more)

    def path(self, name: str) -> str:
        return str(self.folder / name)


@contextlib.contextmanager
def tls_front(certificates: Certificates, port: int, *, demand_certificate: bool = False) -> Iterator[int]:
    """Gives a port on which TLS connections are decrypted and passed to `port`."""
    front = free_port()
    listen = f"OPENSSL-LISTEN:{front},bind=127.0.0.1,reuseaddr,fork,cert=server.crt,key=server.key,cafile=ca.crt"
    log = certificates.folder / f"socat-{front}.log"
    command = ["socat", "-d", "-d", f"{listen},verify={int(demand_certificate)}", f"TCP:127.0.0.1:{port}"]
    with (
        log.open("wb") as out,
        subprocess.Popen(command, cwd=certificates.folder, stderr=out, start_new_session=True) as socat,
    ):
        try:
            wait_until(lambda: "listening on" in log.read_text(), "socat to listen")
            yield front
        finally:
            os.killpg(socat.pid, signal.SIGKILL)
