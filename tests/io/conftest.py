import shutil
import ssl
import subprocess
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def tls_server(tmp_path_factory):
    """A server's TLS context, and the path of its self-signed certificate for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl command to create a certificate")
    directory = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem "
        "-out certificate.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "certificate.pem", directory / "key.pem")
    return SimpleNamespace(context=context, certificate_path=directory / "certificate.pem")
