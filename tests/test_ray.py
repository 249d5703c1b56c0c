"""A two-node Ray cluster on loopback."""

import hashlib
import json
import os
import secrets
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from helpers import SMALL_MODEL, command, run
from services import picture

LABEL = ["label", "--model", SMALL_MODEL, "--device", "cpu"]


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # makes Ray use only 127.0.0.1, on any system
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 300 << 20}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        # Unless it finds this file, a head node probes cloud metadata addresses, even with usage reporting off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        with monkeypatch.context() as head:
            head.setenv("HOME", folder)
            started = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            started.add_node(**node)
            yield started
        finally:
            ray.shutdown()
            started.shutdown()


def live_workers(cluster):
    """The process ids of this cluster's own labelling actors."""
    import ray

    if not ray.is_initialized():
        ray.init(cluster.address, log_to_driver=False)
    actors = ray._private.state.actors().values()
    return [actor["Pid"] for actor in actors if "_Worker" in actor["ActorClassName"] and actor["State"] == "ALIVE"]


def test_the_labels_are_those_of_one_process_even_when_a_worker_is_killed(cluster, store, tmp_path):
    import ray

    (folder := tmp_path / "images").mkdir()
    for number in range(200):
        (folder / f"{number:03}.jpg").write_bytes(picture(f"{['red', 'green', 'blue'][number % 3]}-{number}"))
    (folder / "junk.jpg").write_text("junk")
    with subprocess.Popen(
        command(*LABEL, folder, "--embed", "--ray", cluster.address, "-o", tmp_path / "out.jsonl")
    ) as job:
        while not (len(workers := live_workers(cluster)) == 2 and store.database.rows("SELECT 1 FROM labels LIMIT 1")):
            assert job.poll() is None
            time.sleep(0.05)
        os.kill(workers[0], signal.SIGKILL)
    assert job.returncode == 3
    assert sum("_Worker" in actor["ActorClassName"] for actor in ray._private.state.actors().values()) == 2
    alone = run(*LABEL, folder, "--store", tmp_path / "alone", status=3).stdout
    assert (tmp_path / "out.jsonl").read_text() == alone and "label" in json.loads(alone.split("\n")[0])


def test_images_travel_only_to_a_worker_that_cannot_read_them(cluster, photos):
    from phraselens import Runtime, open_labeler
    from phraselens_models.images.preprocessing import Encoded

    runner, data = open_labeler(SMALL_MODEL, runtime=Runtime("cpu", ray=cluster.address)).runner, picture("red-0")
    photo, sha256 = photos / "coffee-0.jpg", hashlib.sha256((photos / "coffee-0.jpg").read_bytes()).hexdigest()
    [by_bytes] = runner.run([photo.read_bytes()])
    [by_reference] = runner.run([Encoded(b"not sent", sha256, str(photo), ())])
    assert (by_reference == by_bytes).all() and not runner.pool.without_files
    [sent] = runner.run([Encoded(data, hashlib.sha256(data).hexdigest(), str(photo), ())])
    assert (sent == next(runner.run([data]))).all() and runner.pool.without_files


def test_nothing_waits_in_silence_for_cores_that_are_taken(cluster, monkeypatch, caplog):
    import ray

    from phraselens import ModelError, Runtime, open_labeler
    from phraselens_models.backends import cluster as backend

    class Occupant:
        def is_up(self):
            return True

    def labeler(**options):
        return open_labeler(SMALL_MODEL, runtime=Runtime("cpu", ray=cluster.address, **options))

    with pytest.raises(ModelError, match="largest usable node has 1"):
        _ = labeler(workers=4).runner

    occupants = [ray.remote(num_cpus=1)(Occupant).remote() for _ in range(2)]
    assert ray.get([occupant.is_up.remote() for occupant in occupants]) == [True, True]
    runner = labeler().runner  # asks the cluster for its precision while every core is taken

    def free_a_core(record):
        if "a Ray worker to start" in record.getMessage():
            ray.kill(occupants[0])
        return True

    monkeypatch.setattr(backend, "_PATIENCE_SECONDS", 1.0)
    monkeypatch.setattr(backend.log, "filters", [free_a_core])
    assert len(list(runner.run([picture("red-0")]))) == 1
    assert "`ray status`" in caplog.text
