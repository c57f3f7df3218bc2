"""An input speaks to a server over TLS only if the machine trusts its certificate."""

import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

OPENINGS = {"https": b"GET /tv", "rtsps": b"OPTIONS rtsps://", "rtmps": b"\x03"}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory, program):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    names = "-addext", "subjectAltName=DNS:localhost"
    command = [program("openssl"), *request.split(), *names, "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


def first_words(url, certificate, environment):
    """What `inspect` says to a server that has this certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        command = Path(sys.executable).with_name("stbfilter"), "inspect"
        address = url.format(port=server.getsockname()[1])
        with subprocess.Popen([*command, address], env=os.environ | environment) as client:
            try:
                with context.wrap_socket(server.accept()[0], server_side=True) as connection:
                    return connection.recv(100)
            except ssl.SSLError, ConnectionError:
                return b""
            finally:
                client.terminate()


@pytest.mark.parametrize("scheme", OPENINGS)
def test_only_a_trusted_server_of_the_right_name_is_spoken_to(scheme, certificate):
    trust, url = {"SSL_CERT_FILE": str(certificate)}, f"{scheme}://localhost:{{port}}/tv/1"
    assert first_words(url, certificate, trust).startswith(OPENINGS[scheme])
    assert first_words(url, certificate, {}) == b""
    assert first_words(url.replace("localhost", "127.0.0.1"), certificate, trust) == b""
