"""A PostgreSQL server for the tests."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serve_postgres():
    """Gives the URL of a new server on loopback."""
    # Debian keeps the server's programs off the PATH, and they refuse to run as root.
    path = os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]])
    user = "postgres" if os.getuid() == 0 else None
    assert shutil.which("initdb", path=path), "These tests need PostgreSQL's server"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)

        def run(program, *arguments):
            subprocess.run([program, "-D", data, *arguments], user=user, cwd=data, env={"PATH": path}, check=True)

        run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k {data}", "-w", "start")
        try:
            yield f"postgres://test@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")
