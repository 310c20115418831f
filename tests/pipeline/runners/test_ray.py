"""Archives on a real Ray cluster of two nodes, mostly with the true boxes as detections."""

import os
import signal
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import Mock

import pytest

from resight.app import cli
from resight.configs import ResightError, load_config
from resight.evaluation.clips import read_truth
from resight.evaluation.matching import Matching
from resight.evaluation.stored import clip_of_memory
from resight.evaluation.tracking import Scores, track_eval
from resight.memory import Memory
from resight.memory.store.database import reader
from resight.pipeline import Archive, Pipeline, RelationRule, VideoError
from resight.pipeline.runners.ray.cluster import connected, worker_shape
from resight.pipeline.tracklets.stitching import TrackStitcher
from tests.support import plug_ins
from tests.support.clusters import two_nodes
from tests.support.footage import excerpt
from tests.support.streaming import HOST, free_port

ray = pytest.importorskip("ray")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs several nodes and kill -9")


class Crash(Exception):
    pass


@pytest.fixture(scope="module")
def cluster(weights):
    with two_nodes() as cluster:
        ray.init(cluster.address, log_to_driver=False)
        yield cluster
        ray.shutdown()


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.ray.runner.CHUNK_FRAMES", 30)


@pytest.fixture(scope="module")
def boxes(data):
    folders = (data / "people" / name for name in ("TUD-Campus", "KITTI-17"))
    return {folder / "video.mp4": folder / "gt.txt" for folder in folders}


def run(db, boxes, *settings, videos=None, on_frame=lambda _: None, **options):
    """Returns the events as they were heard."""
    pipeline, heard = Pipeline(load_config("default", ["classes=person", *settings]), db), []

    def listen(result):
        heard.extend(result.events)
        on_frame(result)

    with suppress(Crash):
        for job in Archive(pipeline, videos or boxes, detections=boxes, **options):
            job.run(listen)
    return heard


def rows(db):
    with closing(sqlite3.connect(db)) as connection:
        return sorted(connection.iterdump())


@pytest.fixture(scope="module")
def alone(boxes, weights, tmp_path_factory):
    db = tmp_path_factory.mktemp("alone") / "m.db"
    return run(db, boxes), rows(db)


def test_by_video_it_equals_one_process(cluster, boxes, alone, tmp_path):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
    heard = run(db := tmp_path / "m.db", boxes, "ray.address=auto", videos=[*boxes, *boxes])
    assert (heard, rows(db)) == alone
    assert run(db, boxes, "ray.address=auto") == []
    assert rows(db) == alone[1]


def test_a_chunk_may_end_between_two_detected_frames(cluster, data, tmp_path):
    clip = excerpt(data / "people/TUD-Stadtmitte/video.mp4", tmp_path / "clip.mp4", last=64)
    for name, settings in ("here", []), ("there", ["ray.address=auto"]):
        run(tmp_path / name, {}, "detector.size=160", *settings, videos=[clip])
    assert rows(tmp_path / "there") == rows(tmp_path / "here")
    assert list(Memory(tmp_path / "here").sql("SELECT max(carried) FROM boxes")[1]) == [(1,)]


def test_runs_are_resumed_with_or_without_the_cluster(cluster, boxes, alone, tmp_path, monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_LAG_SECONDS", 0)
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_CHECKPOINT_SHARE", float("inf"))
    db, heard = tmp_path / "m.db", []
    for address, last in ("auto", 30), ("null", 50), ("auto", 1000):

        def crash(result, last=last):
            if result.frame >= last:
                raise Crash

        heard += run(db, boxes, f"ray.address={address}", on_frame=crash)
    assert (heard, rows(db)) == alone


def test_a_stopped_redo_leaves_out_the_forgotten_as_in_one_process(cluster, boxes, tmp_path):
    campus, told = dict([next(iter(boxes.items()))]), []

    def crash(result):
        if result.frame == 60:
            raise Crash

    for db in tmp_path / "here", tmp_path / "there":
        run(db, campus)
        Memory(db).forget(2)
    before = rows(db)
    run(db, campus, "ray.address=auto", on_frame=crash, redo=True)
    assert rows(db) == before
    run(db, campus, "ray.address=auto", on_frame=lambda it: told.append(it.frame), redo=True)
    run(tmp_path / "here", campus, redo=True)
    assert min(told) >= 60
    assert rows(db) == rows(tmp_path / "here")


def test_by_stretch_tracks_join_across_their_boundaries(cluster, boxes, tmp_path, monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.ray.runner.CHUNK_FRAMES", 90)
    monkeypatch.setattr(TrackStitcher, "between", stitch := Mock(wraps=TrackStitcher.between))
    walk = dict([list(boxes.items())[1]])  # 14.5 s, so one boundary
    [truth] = map(read_truth, walk.values())
    scores, crossing = [], []
    for name, settings in ("one", []), ("two", ["ray={address: auto, stretch: 10s}"]):
        run(db := tmp_path / name, walk, *settings)
        assert Memory(db).check() == []
        with reader(db).connect() as connection:
            clip = clip_of_memory(connection, None, truth, 0.5)
        scores.append(Scores.of([track_eval(Matching(clip))]).IDF1)
        across = "SELECT first_frame FROM sightings WHERE first_frame <= 100 AND last_frame > 100"
        crossing.append(sorted(Memory(db).sql(across)[1]))
    assert stitch.call_count == 1
    assert crossing[0] == crossing[1] and len(crossing[0]) >= 3
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


def test_a_damaged_video_by_stretch_keeps_its_frames(cluster, data, tmp_path, caplog):
    """The scan counts packets, of which some give no frame."""
    (box := tmp_path / "box.txt").write_text("".join(f"{n},-1,9,9,60,60,1\n" for n in range(1, 99)))
    stored = []
    for name in "damaged_header.mp4", "start_offset.ts":
        for address in None, "auto":
            config = load_config("default", ["embedder=stripes"])
            spread = config.ray.model_copy(update={"address": address, "stretch": 1})
            db = tmp_path / f"{name}{address}"
            video = data / "odd-videos" / name
            pipeline = Pipeline(config.model_copy(update={"ray": spread}), db)
            for job in Archive(pipeline, [video], detections={video: box}):
                job.run()
            stored.append((Memory(db).video(), list(Memory(db).sql("SELECT * FROM boxes")[1])))
        assert stored[-1] == stored[-2]
    assert caplog.text.count("damaged data") == 2


def test_a_file_that_workers_cannot_see_is_named(cluster, boxes, tmp_path):
    video, detections = next(iter(boxes.items()))
    (link := tmp_path / "local.mp4").symlink_to(video)
    pipeline = Pipeline(load_config("default", ["ray.address=auto"]), tmp_path / "m.db")
    for job in Archive(pipeline, [link], detections={link: detections}):
        link.unlink()
        with pytest.raises(VideoError, match=r"cannot find .*local\.mp4; mount it"):
            job.run()


def test_a_wrong_address_is_one_line(boxes, monkeypatch, capsys):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    assert cli.main(["run", str(next(iter(boxes))), "--ray", f"{HOST}:{free_port()}"]) == 2
    assert "cannot use the Ray cluster at" in capsys.readouterr().err


@pytest.fixture
def init(monkeypatch):
    """A stand-in for `ray.init`, in a process that seems not to be connected."""
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.setattr(ray, "init", init := Mock())
    return init


def test_a_local_cluster_starts_with_the_checked_ray(init):
    with connected("local"):
        assert ray._private.ray_constants.ENABLE_RAY_CLUSTER is False
        assert isinstance(ray._private.node.Node.start_api_server, Mock)
    init.assert_called_once()


@pytest.mark.parametrize(
    ("part", "changed"),
    [
        ("ray.__version__", "2.60.1"),
        ("ray.__version__", "2.62.0"),
        ("ray.__version__", "2.610.0"),
        ("ray._private.ray_constants.ENABLE_RAY_CLUSTER", None),
        ("ray._private.ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR", "RAY_RENAMED"),
        ("ray._private.services.get_node_ip_address", lambda: HOST),
        ("ray._private.node.Node", None),
        ("ray._private.node.Node.start_api_server", None),
        ("ray._private.node.Node.start_head_processes", lambda node: node.start_dashboard()),
    ],
)
def test_a_local_cluster_is_refused_with_any_other_ray(init, monkeypatch, part, changed):
    if changed is None:
        monkeypatch.delattr(part)
    else:
        monkeypatch.setattr(part, changed)
    with pytest.raises(ResightError, match=r"pip install 'ray==2\.61\.\*'"), connected("local"):
        pass
    init.assert_not_called()


@pytest.mark.parametrize(
    ("nodes", "device", "shape"),
    [
        ([{"CPU": 64}, {"CPU": 6}], "auto", ({"num_cpus": 4}, 17)),
        ([{"CPU": 64, "GPU": 2}, {"CPU": 2}], "auto", ({"num_cpus": 4, "num_gpus": 1}, 2)),
        ([{"CPU": 8, "GPU": 4}], "cuda", ({"num_cpus": 2, "num_gpus": 1}, 4)),
        ([{"CPU": 8, "GPU": 4}], "cpu", ({"num_cpus": 4}, 2)),
    ],
)
def test_a_worker_asks_for_the_cores_that_it_will_use(monkeypatch, nodes, device, shape):
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": n} for n in nodes])
    assert worker_shape(device) == shape


def test_a_worker_keeps_to_its_cores(cluster):
    @ray.remote(num_cpus=1)
    def threads():
        import cv2

        from resight.models.runtime.processor import usable_cores
        from resight.pipeline.runners.ray import worker

        worker._unpack(worker.pack(Pipeline()))
        return usable_cores(), cv2.getNumThreads()

    assert ray.get(threads.remote()) == (1, 1)


def test_the_command_line(cluster, boxes, tmp_path, capsys):
    video, detections = next(iter(boxes.items()))
    line = f"run {video.parent} --detections {detections} --set classes=person --db {tmp_path}/m.db"
    assert cli.main([*line.split(), "--ray", cluster.address]) == 0
    assert "video 1, 71 frames" in capsys.readouterr().out


def test_a_killed_worker_loses_and_duplicates_nothing(cluster, boxes, alone, tmp_path):
    raylets = {node.all_processes["raylet"][0].process.pid for node in cluster.list_all_nodes()}
    killed = []

    def kill_a_busy_worker(result):
        for raylet in raylets if result.frame and not killed else ():
            for pid in Path(f"/proc/{raylet}/task/{raylet}/children").read_text().split():
                with suppress(OSError):
                    if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"ray::perceive"):
                        os.kill(int(pid), signal.SIGKILL)
                        killed.append(pid)
                        return

    heard = run(db := tmp_path / "m.db", boxes, "ray.address=auto", on_frame=kill_a_busy_worker)
    assert killed
    assert (heard, rows(db)) == alone


def test_so_does_a_lost_node(cluster, boxes, alone, tmp_path):
    """It takes with it the chunks that it had finished too. The cluster is of no more use."""

    def lose_a_node(result):
        if result.frame and cluster.worker_nodes:
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)

    heard = run(db := tmp_path / "m.db", boxes, "ray.address=auto", on_frame=lose_a_node)
    assert not cluster.worker_nodes
    assert (heard, rows(db)) == alone


def test_plug_ins_run_on_the_cluster_as_they_do_here(cluster, tmp_path):
    ray.cloudpickle.register_pickle_by_value(plug_ins)  # as for those of a script
    video = plug_ins.write_squares(tmp_path / "v.mp4", {20: plug_ins.RED, 200: plug_ins.BLUE})
    own = {
        "detectors": [plug_ins.Squares()],
        "embedders": {"default": plug_ins.Colours()},
        "relations": [RelationRule("left_of", lambda a, b: a.box[0] < b.box[0])],
    }
    for name, settings in ("here", []), ("there", ["ray.address=auto"]):
        config = load_config("default", ["classes=[cow, goat]", *settings])
        assert [
            job.run().new for job in Archive(Pipeline(config, tmp_path / name, **own), video)
        ] == [2]
    assert rows(tmp_path / "there") == rows(tmp_path / "here")

    own["detectors"][0].lock = threading.Lock()
    with pytest.raises(ResightError, match="cannot be sent to Ray"):
        list(Archive(Pipeline(config, tmp_path / "locked", **own), video))
