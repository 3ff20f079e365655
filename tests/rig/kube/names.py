"""Stands in for the cluster's DNS: it knows SERVICE.NAMESPACE.svc.cluster.local and nothing else."""

import json
import socket
import ssl
import struct
import urllib.request

from rig.kube.walls import NODE_ADDRESS

HEADER_BYTES = 12
TYPE_A = 1
ANSWERED, NO_SUCH_NAME = 0x8580, 0x8583


def _service_address(name: str, namespace: str) -> bytes:
    """Not through kubectl, which on a loaded machine can take longer than a resolver waits."""
    identity = ssl.create_default_context(cafile="ca.crt")
    identity.load_cert_chain("admin.crt", "admin.key")
    url = f"https://{NODE_ADDRESS}:6443/api/v1/namespaces/{namespace}/services/{name}"
    with urllib.request.urlopen(url, context=identity) as answer:
        return socket.inet_aton(json.load(answer)["spec"]["clusterIP"])


def _answer(query: bytes) -> bytes:
    labels, at = [], HEADER_BYTES
    while size := query[at]:
        labels.append(query[at + 1 :][:size].decode())
        at += 1 + size
    question, (kind,) = query[HEADER_BYTES : at + 5], struct.unpack_from("!H", query, at + 1)
    flags, record = NO_SUCH_NAME, b""
    if labels[2:] == ["svc", "cluster", "local"]:
        try:
            flags, address = ANSWERED, _service_address(*labels[:2])
            if kind == TYPE_A:
                record = struct.pack("!HHHIH", 0xC000 | HEADER_BYTES, TYPE_A, 1, 5, len(address)) + address
        except OSError:
            pass
    return query[:2] + struct.pack("!HHHHH", flags, 1, bool(record), 0, 0) + question + record


def serve() -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as port:
        port.bind((NODE_ADDRESS, 53))
        while True:
            query, sender = port.recvfrom(512)
            port.sendto(_answer(query), sender)


if __name__ == "__main__":
    serve()
