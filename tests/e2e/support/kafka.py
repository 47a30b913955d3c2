"""Kafka for tests: librdkafka's mock cluster, and a real Apache Kafka broker. kcat is the independent client."""

import ctypes
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from support import free_port, wait_until
from support.tls import Certificates

# A folder with the jars of Apache Kafka 3.9: the libs/ of its release.
JARS = os.environ.get("MILLRACE_KAFKA_JARS")
USER, PASSWORD = "writer", "s3cret-word"


class Brokers:
    address: str

    def kcat(self, *arguments: object, stdin: str = "") -> str:
        command = ["kcat", "-b", self.address, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, check=True).stdout

    def produce(self, topic: str, lines: str, *arguments: object) -> None:
        self.kcat("-P", "-t", topic, "-X", "sticky.partitioning.linger.ms=0", *arguments, stdin=lines)

    def records(self, topic: str) -> list[Any]:
        text = self.kcat("-C", "-t", topic, "-e", "-J", "-X", "fetch.wait.max.ms=10")
        return [json.loads(line) for line in text.splitlines()]


class MockCluster(Brokers):
    """One broker, in this process. Topics are made when first named, with four partitions."""

    PRODUCE, OFFSET_COMMIT = 0, 8

    def __enter__(self) -> "MockCluster":
        self._library = ctypes.CDLL("librdkafka.so.1")
        conf = self._call("conf_new")
        self._call("conf_set", conf, b"log_level", b"0", None, None)
        self._client = self._call("new", 0, conf, None, None)
        self._cluster = self._call("mock_cluster_new", self._client, 1)
        self.address = ctypes.string_at(self._call("mock_cluster_bootstraps", self._cluster)).decode()
        return self

    def __exit__(self, *_: object) -> None:
        self._call("mock_cluster_destroy", self._cluster)
        self._call("destroy", self._client)

    def _call(self, name: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def create(self, topic: str, partitions: int = 4) -> None:
        self._call("mock_topic_create", self._cluster, topic.encode(), partitions, 1)

    def switch(self, *, on: bool) -> None:
        self._call(f"mock_broker_set_{'up' if on else 'down'}", self._cluster, 1)

    def answer_next(self, request: int, *codes: int) -> None:
        errors = (ctypes.c_int * len(codes))(*codes)
        self._call("mock_push_request_errors_array", self._cluster, request, ctypes.c_size_t(len(codes)), errors)


class Broker(Brokers):
    """Keeps its ports and its data across kill() and start(). With certificates, it also has a SASL_SSL listener."""

    def __init__(self, folder: Path, certificates: Certificates | None = None, **more: object) -> None:
        assert JARS, "set MILLRACE_KAFKA_JARS to the libs folder of Apache Kafka 3.9"
        folder.mkdir()
        self.folder, self.address, self.secure_port = folder, f"127.0.0.1:{free_port()}", free_port()
        controller = f"127.0.0.1:{free_port()}"
        secure = f",SASL_SSL://localhost:{self.secure_port}" if certificates else ""
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}{secure}",
            "advertised.listeners": f"PLAINTEXT://{self.address}{secure}",
            "log.dirs": folder / "data",
            "log.retention.ms": -1,
            "num.partitions": 8,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
        } | {name.replace("_", "."): value for name, value in more.items()}
        if certificates:
            pair = "".join((certificates.folder / name).read_text() for name in ("server.key", "server.crt"))
            (folder / "server.pem").write_text(pair)
            login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            settings |= {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": folder / "server.pem",
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": certificates.path("ca.crt"),
                "sasl.enabled.mechanisms": "PLAIN",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            }
        (folder / "config").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self._java = [
            "java",
            "-Xmx1g",
            "-Xverify:none",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            f"{JARS}/*",
        ]
        storage = ["kafka.tools.StorageTool", "format", "-t", "bWlsbHJhY2UtY2x1c3Rlcg", "-c", "config"]
        subprocess.run([*self._java, *storage], cwd=folder, check=True, capture_output=True)

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("wb") as out:
            command = [*self._java, "kafka.Kafka", "config"]
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=out, stderr=out)

        def answers() -> bool:
            assert self._process.poll() is None, log.read_text()[-4000:]
            listing = subprocess.run(["kcat", "-b", self.address, "-L"], capture_output=True, check=False)
            return b" 1 brokers" in listing.stdout

        try:
            wait_until(answers, "Kafka to start", 300)
        except AssertionError:
            self.kill()
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
