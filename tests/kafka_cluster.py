"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback."""

import contextlib
import socket
import socketserver
import struct
import threading

import pytest

import tfctr

API_VERSIONS, SASL_HANDSHAKE, SASL_AUTHENTICATE = 18, 17, 36


class Cluster:
    def __init__(self):
        self.client = pytest.importorskip("confluent_kafka")
        self._producer = self.client.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._producer.list_topics(timeout=10).brokers.values()
        self.address = broker.host, broker.port
        self.servers = f"{broker.host}:{broker.port}"

    def send(self, messages, partitions=2):
        for i, message in enumerate(messages):
            self._producer.produce("clicks", message, partition=i % partitions)
        assert self._producer.flush(10) == 0

    def source(self, **options):
        return tfctr.io.Kafka("clicks", **{"servers": self.servers, "group": "g", **options})

    def commit(self, offset):
        consumer = self.client.Consumer({"bootstrap.servers": self.servers, "group.id": "g"})
        consumer.commit(
            offsets=[self.client.TopicPartition("clicks", 0, offset)], asynchronous=False
        )
        consumer.close()

    def die(self):
        del self._producer

    @contextlib.contextmanager
    def behind_sasl(self, password):
        """The mock has no SASL, so a proxy asks for the password. Yields its `servers`."""
        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Proxy) as server:
            server.daemon_threads, server.broker, server.password = True, self.address, password
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                yield f"127.0.0.1:{server.server_address[1]}"
            finally:
                server.shutdown()


class _Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.broker) as broker:
            stream = broker.makefile("rwb")
            while request := _receive(self.rfile):
                _send(self.wfile, request[4:8] + self._answer(request, stream))

    def _answer(self, request, broker):
        key, version = struct.unpack(">hh", request[:4])
        if key == API_VERSIONS and version > 0:
            return struct.pack(">hihhh", 35, 1, API_VERSIONS, 0, 0)
        if key == SASL_HANDSHAKE:
            return struct.pack(">hih", 0, 1, 5) + b"PLAIN"
        if key == SASL_AUTHENTICATE:
            given = request.rpartition(b"\0")[2]
            code, text = (
                (0, b"") if given.decode() == self.server.password else (58, b"Bad " + given)
            )
            return struct.pack(">hh", code, len(text)) + text + bytes(4)
        _send(broker, request)
        answer = _receive(broker)[4:]
        if key == API_VERSIONS:
            added = struct.pack(">6h", SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0)
            return struct.pack(">hi", 0, int.from_bytes(answer[2:6]) + 2) + added + answer[6:]
        old, new = (
            b"127.0.0.1" + port.to_bytes(4)
            for _, port in (self.server.broker, self.server.server_address)
        )
        return answer.replace(old, new)


def _receive(stream):
    return stream.read(int.from_bytes(stream.read(4)))


def _send(stream, message):
    stream.write(len(message).to_bytes(4) + message)
    stream.flush()
