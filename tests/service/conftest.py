import os
import shutil
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from streams import cli
from tests.service.helpers import folder_stream


@pytest.fixture
def stream(tmp_path):
    return folder_stream(tmp_path)


@pytest.fixture
def inbox(stream):
    return stream.folder / "inbox"


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `driftgraph ARGUMENTS` in this process. Gives the exit status, and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["driftgraph", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed, code = "".join(capsys.readouterr()), ended.value.code
        return (1, printed + code) if isinstance(code, str) else (code or 0, printed)

    return run


def require(present, what):
    """CI sets the variable, so that a missing server there is a failure and no silent skip."""
    if not present:
        (pytest.fail if os.environ.get("DRIFTGRAPH_TEST_SERVERS") else pytest.skip)(f"needs {what}")


@pytest.fixture
def closed_port():
    """A loopback port that this test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """A throwaway server on loopback, from Debian's binaries. Gives its port and its password."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    require(programs and find_spec("psycopg"), "PostgreSQL and psycopg")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    password = "dummy p@ss/w:rd%"
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            line = [programs.with_name(program), "-D", "data", *arguments]
            subprocess.run(line, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tester", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "-E", "UTF8")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield port, password
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")


@pytest.fixture
def s3(monkeypatch):
    """An S3 mock on loopback. Gives a stream's `storage_options` for it, with dummy keys."""
    require(all(map(find_spec, ("moto", "flask", "flask_cors", "s3fs"))), "moto, flask and s3fs")
    from moto.server import ThreadedMotoServer

    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("S3_KEY", "dummy-key")
    monkeypatch.setenv("S3_SECRET", "dummy-secret")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield {
        "key": "${S3_KEY}",
        "secret": "${S3_SECRET}",
        "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "client_kwargs": {"region_name": "eu-west-1"},
    }
    server.stop()
