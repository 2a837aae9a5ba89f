"""A fork has the claim's whole set-up, and a new interpreter takes over where a fork can't work."""

import bz2
import ctypes
import functools
import gzip
import http.client
import http.server
import lzma
import multiprocessing.util
import os
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest import mock

import numpy as np
import pytest

from experiments import log_call, normal
from harness import calls, write
from pytest_claims import ClaimError, sampled_from, trial

pytestmark = [
    pytest.mark.forks,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
]


def is_fork():
    return multiprocessing.parent_process() is not None


def where(*, seed):
    log_call(is_fork())
    return normal(seed=seed, mean=9)


def test_mocks_and_live_objects_reach_the_trials(claim):
    lock = threading.Lock()

    def score(*, seed):
        with lock:
            return np.median([0]) + normal(seed=seed)

    with mock.patch("numpy.median", return_value=9):
        assert claim.greater(trial(score), 5).verified


def test_a_native_thread_means_a_new_interpreter(claim, folder):
    libc, thread, semaphore = ctypes.CDLL(None), ctypes.c_ulong(), ctypes.create_string_buffer(64)
    libc.sem_init(semaphore, 0, 0)
    libc.pthread_create(ctypes.byref(thread), None, libc.sem_wait, semaphore)
    try:
        assert claim.greater(trial(where), 0).verified
    finally:
        libc.sem_post(semaphore)
        libc.pthread_join(thread, None)
    assert set(calls(folder)[:8]) == {"False"}


def test_pythons_own_threads_do_not(claim, folder):
    threading.Thread(target=(done := threading.Event()).wait, daemon=True).start()
    assert claim.greater(trial(where), 0).verified
    done.set()
    assert set(calls(folder)) == {"True"}


def minds_a_fork(*, seed, how):
    if is_fork():
        if how == "raises":
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
        os._exit(1)
    return normal(seed=seed, mean=9)


@pytest.mark.parametrize("how", ["raises", "crashes"])
def test_a_fork_that_fails_on_its_first_trial_is_replaced(claim, how):
    assert claim.greater(trial(minds_a_fork, how=how), 0).verified


def test_a_fork_that_waits_for_a_thread_of_its_parent_does_not_hang(claim):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with pytest.raises(ClaimError, match=r"waits for ever.*can't be pickled.*\.local\(\)"):
            claim.greater(trial(lambda seed: pool.submit(normal, seed=seed).result()), -9)


def test_an_open_log_is_written_once_and_whole(claim, folder):
    with open("run.log", "w") as log:
        log.write("start\n")
        claim.measure(trial(lambda seed: log.write(f"{seed}\n") * seed), seeds=3)
        log.write("end\n")
    assert (folder / "run.log").read_text().split() == ["start", "0", "1", "2", "2", "0", "end"]


def test_open_archives_stay_whole(session, folder):
    with ExitStack() as files:
        logs = [files.enter_context(kind.open(kind.__name__, "wt")) for kind in (gzip, bz2, lzma)]
        zipped = files.enter_context(zipfile.ZipFile("zip", "w"))
        tarred = files.enter_context(tarfile.open("tar", "w|gz"))

        def add(name):
            for log in logs:
                log.write(f"{name}\n")
            zipped.writestr(name, name)
            tarred.addfile(tarfile.TarInfo(name))

        add("before")
        assert session.claim("It holds.").greater(trial(normal, mean=9), 0).verified
        writers = {
            "gzip": lambda seed: logs[0].write("lost"),
            "zip": lambda seed: zipped.writestr("lost", "") or 0,
            "tar": lambda seed: tarred.addfile(tarfile.TarInfo("lost")) or 0,
        }
        for name, writes in writers.items():
            with pytest.raises(ClaimError, match=f"writes to .*/{name}, which the claim has open"):
                session.claim(f"It writes to {name}.").measure(trial(writes), seeds=2)
        add("after")
    for kind in (gzip, bz2, lzma):
        assert kind.decompress((folder / kind.__name__).read_bytes()) == b"before\nafter\n"
    with zipfile.ZipFile("zip") as zipped, tarfile.open("tar") as tarred:
        assert [zipped.read(name) for name in zipped.namelist()] == [b"before", b"after"]
        assert tarred.getnames() == ["before", "after"]


def test_a_fork_leaves_no_folder_of_multiprocessing(claim, folder):
    def needs_a_folder(*, seed):
        multiprocessing.current_process()._config.pop("tempdir", None)
        log_call(multiprocessing.util.get_temp_dir())
        return seed

    claim.measure(trial(needs_a_folder), seeds=2)
    assert {os.path.exists(made) for made in calls(folder)} == {False}


def test_each_fork_has_its_own_place_in_a_file_that_is_open(claim, folder):
    with open(write(folder / "rows", "0123456789"), "rb", buffering=0) as file:
        file.read(2)
        once = functools.cache(lambda: int(file.read(1)))
        sides = (trial(lambda seed, side: once() + seed * side, side=side) for side in (0, 1))
        assert claim.measure(*sides, seeds=3).means == [2, 3]
        assert file.read(1) == b"2"


class Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n" + self.path[1:].encode())


def test_no_two_processes_share_a_connection(claim):
    def ask(*, seed):
        connection.request("GET", f"/{seed}")
        return int(connection.getresponse().read())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request).start()
        with closing(connection := http.client.HTTPConnection(*server.server_address)):
            assert ask(seed=1) == 1
            with pytest.raises(ConnectionError, match="connect inside the experiment"):
                claim.measure(trial(ask), seeds=3)
            assert ask(seed=2) == 2


@functools.cache
def model(name):
    log_call(name)
    return 9 if name == "new" else 2


def is_right(*, question, name):
    return question() % 10 < model(name)


def test_a_cached_model_is_loaded_twice_and_examples_need_not_pickle(claim, folder):
    question = sampled_from([lambda number=number: number for number in range(200)])
    check = claim.greater(*(trial(is_right, question=question, name=n) for n in ("new", "old")))
    assert (check.verdict, check.verified) == ("supported", True)
    assert sorted(calls(folder)) == ["new", "new", "old", "old"]


def test_joblibs_workers_also_after_the_claim_has_used_them(project):
    project.write("""
        from joblib import Parallel, delayed

        def folds(*, seed):
            return sum(Parallel(2)(delayed(abs)(-n) for n in range(5))) + normal(seed=seed)

        def test_it(claim):
            folds(seed=0)
            assert claim.greater(trial(folds), 0).verified
    """)
    run = project.run(fresh=True)
    assert (run.code, "leaked" in run.output) == (0, False)
