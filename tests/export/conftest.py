"""The real engines that run the exports."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.export import engines


def program(name, *folders):
    """Where the program is. Without it a test skips, except in CI."""
    found = shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return Path(found)


@pytest.fixture(scope="session")
def postgres():
    """A connection to a new server of our own, on loopback."""
    programs = program("initdb", *glob.glob("/usr/lib/postgresql/*/bin")).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [programs / name, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=feat", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
        try:
            address = {"host": "127.0.0.1", "port": port, "user": "feat", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """LibreOffice, and a folder for its settings."""
    return program("soffice"), tmp_path_factory.mktemp("office")


@pytest.fixture(params=["python", "duckdb", "sqlite", "postgres", "tsql", "onnx"])
def run(request):
    """A function of a model and a table, which exports the one and runs it on the other."""
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")
        return lambda model, table: engines.run_sql(connection, model, table, "postgresql")
    return getattr(engines, f"run_{request.param}")


@pytest.fixture
def typeset(tmp_path):
    """Compiles formulas, and fails with TeX's log if one does not."""

    def compile_all(formulas, engine="pdflatex"):
        body = "\n\n".join(f"${formula}$" for formula in formulas)
        page = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
        (tmp_path / "page.tex").write_text(page, encoding="utf-8")
        command = [program(engine), "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "page"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
        return (tmp_path / "page.pdf").read_bytes()

    return compile_all
