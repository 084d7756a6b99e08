import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from keras_transformer.errors import UserError
from keras_transformer_serving.client import Client
from keras_transformer_serving.server import Server
from tests.serving import toy_model
from tests.serving.support import PATIENCE, states, translate, wait_until


def cut_weights(path):
    (path / "variables/variables.data-00000-of-00001").write_bytes(b"\0")


def dangle_weights(path):
    (path / "variables/variables.index").unlink()
    (path / "variables/variables.index").symlink_to("absent")


DAMAGE = {
    "no graph": lambda path: (path / "saved_model.pb").unlink(),
    "garbled graph": lambda path: (path / "saved_model.pb").write_bytes(b"not a graph"),
    "cut weights": cut_weights,
    "dangling link": dangle_weights,
    "failing warm-up": lambda path: toy_model.write_warm_up(path, "fail"),
}


@pytest.fixture
def push(toys, home):
    def push(version, tag="new", change=lambda path: None):
        staged = shutil.copytree(toys / tag, home / "serving/staged")
        change(staged)
        staged.rename(home / f"serving/{version}")

    return push


def wait_for_state(server, version, state):
    wait_until(lambda: states(server).get(version, {}).get("state") == state)


def test_32_clients_lose_nothing_through_a_swap_a_corrupt_version_and_a_rollback(start, push, home):
    finished = threading.Event()
    tags = [[] for _ in range(32)]

    def keep_asking(index, url):
        with Client(url, retries=0) as client:
            for count in range(PATIENCE * 20):
                text = f"{index} {count}"
                [reply] = client.run("serving_default", {"text": [text]})["translation"]
                tag, _, echoed = reply.decode().partition(":")
                assert echoed == text
                if tags[index][-1:] != [tag]:
                    tags[index].append(tag)
                if finished.wait(0.05):
                    return

    def wait_for_tags(*expected):
        wait_until(lambda: tags == [[*expected]] * 32 or any(client.done() for client in clients))

    with start() as server, ThreadPoolExecutor(32) as pool:
        urls = [server.rest_url, server.grpc_url] * 16
        clients = [pool.submit(keep_asking, index, url) for index, url in enumerate(urls)]
        try:
            wait_for_tags("old")
            push(2)
            wait_for_tags("old", "new")
            push(3, change=cut_weights)
            wait_for_state(server, 3, "END")
            (home / "serving/2").rename(home / "serving/withdrawn")
            wait_for_tags("old", "new", "old")
        finally:
            finished.set()
        for client in clients:
            client.result()
    assert tags == [["old", "new", "old"]] * 32


def test_the_old_version_stays_loaded_for_its_last_request(start, push, gate):
    with start() as server, ThreadPoolExecutor(1) as pool:
        held = pool.submit(translate, server.grpc_url, "hold")
        assert gate.reached.wait(PATIENCE)
        push(2)
        wait_for_state(server, 2, "AVAILABLE")
        assert translate(server.rest_url, "a") == ["new:A"]
        assert states(server)[1]["state"] == "UNLOADING"
        gate.opened.set()
        assert held.result() == ["old:HOLD"]
        wait_for_state(server, 1, "END")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_broken_version_is_reported_once_and_not_served(start, push, capsys, damage):
    with start() as server:
        push(2, change=DAMAGE[damage])
        wait_for_state(server, 2, "END")
        assert states(server)[2]["status"]["error_code"] != "OK"
        assert translate(server.rest_url, "a") == ["old:A"]
        push(10)
        wait_for_state(server, 10, "AVAILABLE")
    assert capsys.readouterr().err.count("Still serving version 1.") == 1


def test_a_half_copied_version_is_served_once_it_is_whole(start, push, toys, home):
    with start() as server:
        push(2, change=cut_weights)
        wait_for_state(server, 2, "END")
        shutil.copytree(toys / "new", home / "serving/2", dirs_exist_ok=True)
        wait_for_state(server, 2, "AVAILABLE")
        assert translate(server.rest_url, "a") == ["new:A"]


def test_a_reused_number_is_loaded_anew_and_an_empty_base_path_unloads_nothing(start, push, home):
    with start() as server:
        shutil.rmtree(home / "serving")
        assert translate(server.rest_url, "a") == ["old:A"]
        push(1)
        wait_until(lambda: translate(server.rest_url, "a") == ["new:A"])
        assert states(server)[1]["state"] == "AVAILABLE"


def test_a_version_replaced_by_files_of_the_same_sizes_and_times_is_loaded_anew(start, push, home):
    def fix_times(path):
        for file in path.rglob("*"):
            os.utime(file, (0, 0))

    # A link is swapped in one step, so no poll sees the version missing.
    (home / "serving/1").rename(home / "old")
    push(1, change=fix_times)
    (home / "serving/1").rename(home / "new")
    fix_times(home / "old")
    (home / "serving/1").symlink_to(home / "old")
    with start() as server:
        (home / "link").symlink_to(home / "new")
        (home / "link").replace(home / "serving/1")
        wait_until(lambda: translate(server.rest_url, "a") == ["new:A"])


def test_start_up_warms_the_highest_version_that_loads(start, push, gate):
    push(9, change=lambda path: toy_model.write_warm_up(path, "warm"))
    push(10, change=cut_weights)
    with start() as server:
        assert gate.batches == [["warm"]]
        assert {n: state["state"] for n, state in states(server).items()} == {
            10: "END",
            9: "AVAILABLE",
        }


def test_start_up_fails_when_no_version_loads(start, home):
    cut_weights(home / "serving/1")
    with pytest.raises(UserError, match="serving/1 is damaged"), start():
        pass


@pytest.mark.parametrize(("model", "version"), [("serving", 7), ("serving/1", 1)])
def test_a_base_path_or_one_saved_model(home, push, model, version):
    push(7)
    with Server(home / model) as server:
        assert list(states(server)) == [version]
