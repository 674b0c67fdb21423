"""The Dockerfile and the job scripts, as far as they can be checked without Docker, Slurm or Kubernetes."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

import feat
from feat.cli import main
from tests.long_runs import X, fit, y

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples" / "cluster"


@pytest.fixture(scope="module")
def instructions():
    text = re.sub(r"^#.*|\\\n", "", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)
    return [tuple(line.split(maxsplit=1)) for line in text.splitlines() if line]


def test_the_dockerfile_is_well_formed(instructions):
    stages = []
    for keyword, rest in instructions:
        assert keyword in {"ARG", "FROM", "RUN", "ENV", "COPY", "USER", "WORKDIR", "ENTRYPOINT", "CMD"}
        if keyword == "FROM":
            image, _, name = rest.split()
            assert image in stages or image == "$BASE"
            stages.append(name)
        assert set(re.findall(r"--from=(\S+)", rest)) <= set(stages[:-1])
        assert all((ROOT / script).is_file() for script in re.findall(r"docker/\w+\.sh", rest))
        if "apt-get" in rest:
            assert "-y --no-install-recommends" in rest and rest.endswith("rm -rf /var/lib/apt/lists/*")
        if keyword == "RUN":
            subprocess.run(["sh", "-n", "-c", "--", rest], check=True)


def test_the_image_runs_feat_as_a_numbered_user_that_is_not_root(instructions):
    last = dict(instructions)
    assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", last["USER"]) and last["ENTRYPOINT"] == '["feat"]'
    assert "smoke.sh" in last["RUN"]
    assert instructions.index(("USER", last["USER"])) < instructions.index(("RUN", last["RUN"]))


def test_the_image_asks_for_the_driver_and_sets_no_least_version(instructions):
    settings = " ".join(rest for keyword, rest in instructions if keyword in ("ARG", "ENV")).split()
    assert {"NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_DRIVER_CAPABILITIES=compute,utility"} <= set(settings)
    assert settings[0].startswith("BASE=debian:") and "NVIDIA_REQUIRE_CUDA" not in "".join(settings)


def test_the_kubernetes_job_fits_the_schema_and_the_command(tmp_path, monkeypatch, capsys):
    job = yaml.safe_load((EXAMPLES / "job.yaml").read_text())
    kubernetes_validate.validate(job, "1.33", strict=True)
    pod = job["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert {mount["name"] for mount in container["volumeMounts"]} == {each["name"] for each in pod["volumes"]}
    assert "--set=model.device=cuda" in container["args"]
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text("data: absent.csv\ntarget: y\n")
    assert main(container["args"]) == 2 and "absent.csv" in capsys.readouterr().err  # past every option


def test_the_kubernetes_job_is_retried_when_its_gpu_is_unusable(tmp_path, monkeypatch, capsys):
    job = yaml.safe_load((EXAMPLES / "job.yaml").read_text())["spec"]
    (final,) = (
        rule["onExitCodes"] for rule in job["podFailurePolicy"]["rules"] if rule["action"] == "FailJob"
    )
    monkeypatch.chdir(tmp_path)
    X.assign(y=y).to_csv("table.csv", index=False)
    Path("config.yaml").write_text("data: table.csv\ntarget: y\n")
    assert main(job["template"]["spec"]["containers"][0]["args"]) == 3  # these tests see no driver
    assert "No NVIDIA driver" in capsys.readouterr().err and final == {"operator": "In", "values": [2]}


STAND_INS = {
    "apptainer": 'shift 5; exec "$@"',  # exec --nv --bind FOLDER IMAGE
    "nvidia-smi": 'echo "GPU-${1#--id=}"',
    "dask": 'echo "$1 on $CUDA_VISIBLE_DEVICES" >>started; exec {python} -m dask "$@"',
    "feat": 'echo "$@" >arguments; exec {python} -c "import sys, feat.cli; sys.exit(feat.cli.main())" "$@"',
    "srun": '[ "$1" = --cpus-per-task=1 ] && shift 2 && CUDA_VISIBLE_DEVICES=0 "$@" && '
    'CUDA_VISIBLE_DEVICES=1 exec "$@"',
    "scontrol": 'if [ "$1" = show ]; then echo 127.0.0.1; else echo "$@" >requeued; fi',
}


def test_the_slurm_script_runs_over_tls_and_requeues_at_the_time_limit(tmp_path):
    """With a real scheduler and worker on loopback, and stand-ins for Slurm and Apptainer."""
    (tmp_path / "bin").mkdir()
    for name, body in STAND_INS.items():
        path = tmp_path / "bin" / name
        path.write_text(f"#!/bin/sh\n{body}\n".replace("{python}", shlex.quote(sys.executable)))
        path.chmod(0o755)
    X.assign(y=y).to_csv(tmp_path / "table.csv", index=False)
    fit(gens=1)  # compiles
    slurm = {"JOB_ID": free_job_number(), "JOB_NODELIST": "node", "CPUS_PER_TASK": "1"}
    slurm |= {"JOB_NUM_NODES": "1", "NTASKS_PER_NODE": "3"}  # and no SLURM_NTASKS, as in early 23.02
    environment = os.environ | {f"SLURM_{name}": value for name, value in slurm.items()}
    environment["CUDA_VISIBLE_DEVICES"] = "0,1"
    environment["PATH"] = f"{tmp_path / 'bin'}{os.pathsep}{environment['PATH']}"
    options = [
        "--target=y",
        *(f"--set=model.{each}" for each in ("gens=1000000", "pop_size=32", "device=cpu")),
    ]
    command = [EXAMPLES / "slurm.sh", "feat.sif", "table.csv", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as job:
        log = ""
        while "generation 1 " not in log and "Error:" not in log and (line := job.stderr.readline()):
            log += line
        job.send_signal(signal.SIGUSR1)
        log += job.stderr.read()  # it ends when the scheduler and the worker have
    assert job.returncode == 143, log
    assert (
        "model.device=cuda" in (tmp_path / "arguments").read_text()
    )  # which the test's own option overrides
    assert "model.islands=2" in (tmp_path / "arguments").read_text()
    assert sorted((tmp_path / "started").read_text().splitlines()) == ["scheduler on 0,1", "worker on 1"]
    assert (tmp_path / "requeued").read_text() == f"requeue {slurm['JOB_ID']}\n"
    model = feat.load(tmp_path / "runs" / "table" / "model.json")
    assert model.stop_reason_ == "interrupted" and model.history_.worker[0].startswith("tls://127.0.0.1:")
    assert not list(tmp_path.glob(".feat-keys-*"))


def free_job_number():
    """The script listens on 20000 plus the job's number."""
    for number in range(os.getpid() % 9000, 10000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", 20000 + number))
            except OSError:
                continue
        return str(number)
    raise AssertionError("no port is free")
