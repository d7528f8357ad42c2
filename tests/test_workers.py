import ctypes
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from morphscan import workers
from morphscan.errors import MorphscanError, NotAssessed
from morphscan.workers import Pool, map_in_order


def reason_of(_item, refusal):
    return refusal.reason


def wait_until_gone(pid):
    for _ in range(3000):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.01)
    pytest.fail("the worker is still running")


@pytest.mark.parametrize(("count", "worker_count"), [(1, 1), (30, 2)])
def test_an_item_that_kills_its_worker_fails_alone_in_any_batch(count, worker_count):
    def double(number):
        return os._exit(1) if number == 0 else 2 * number

    outcomes = list(map_in_order(double, range(count), worker_count, reason_of))
    assert outcomes == ["unreadable", *range(2, 2 * count, 2)]


def test_a_task_stuck_in_c_is_too_slow_and_loading_does_not_count():
    def sleep_holding_the_interpreter(seconds):
        ctypes.PyDLL(None).sleep(seconds)
        return seconds

    slow_loading = partial(time.sleep, 1.2)
    outcomes = map_in_order(sleep_holding_the_interpreter, [0, 3600, 0], 1, reason_of, 1, slow_loading)
    assert list(outcomes) == [0, "too_slow", 0]


def test_a_worker_killed_while_idle_fails_nothing_and_while_busy_is_not_called_damage():
    with Pool(1) as pool:
        first = pool.submit(os.getpid).result()
        os.kill(first, signal.SIGKILL)
        wait_until_gone(first)
        second = pool.submit(os.getpid).result()
        with pytest.raises(NotAssessed, match="lack of memory"):
            pool.submit(os.kill, second, signal.SIGKILL).result()
    assert len({first, second, os.getpid()}) == 3


def test_threads_share_a_pool_and_closing_it_ends_a_running_task():
    with Pool(1) as pool, ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: pool.submit(pow, n, 2).result(), range(5))) == [0, 1, 4, 9, 16]
        pid = pool.submit(os.getpid).result()
        endless = pool.submit(time.sleep, 3600)
    assert endless.done()
    assert not psutil.pid_exists(pid)


def test_a_fault_of_the_set_up_is_an_error_and_not_a_refusal():
    def no_model():
        raise MorphscanError("no model")

    with pytest.raises(MorphscanError, match="no model"):
        list(map_in_order(abs, [1], 1, reason_of, prepare=no_model))
    with pytest.raises(MorphscanError, match="could not start"):
        list(map_in_order(abs, [1], 1, reason_of, prepare=partial(os._exit, 1)))
    for options in ({"workers": 0}, {"workers": 1, "time_limit": 0}, {"workers": 1, "time_limit": float("nan")}):
        with pytest.raises(MorphscanError, match="must be"):
            map_in_order(abs, [1], **options)


def test_a_script_needs_no_guard_may_be_a_daemon_and_may_leave_results_unread(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import itertools, multiprocessing\n"
        "from morphscan.workers import map_in_order\n"
        "multiprocessing.current_process().daemon = True\n"
        "def square(n): return n * n\n"
        "squares = map_in_order(square, itertools.count(3), 1)\n"
        "print(next(squares), next(squares))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "9 16\n", "")


def test_a_busy_worker_does_not_outlive_its_parent():
    code = (
        "import os, time; from morphscan.workers import Pool\n"
        "Pool(1).submit(lambda: (print(os.getpid(), flush=True), time.sleep(3600))).result()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
    wait_until_gone(worker)


def test_a_worker_has_its_own_process_group_in_the_session_that_nice_applies_to():
    with Pool(1) as pool:
        pid = pool.submit(os.getpid).result()
        assert (os.getpgid(pid), os.getsid(pid)) == (pid, os.getsid(0))


def test_the_cores_follow_a_container_quota(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: 3)
    assert workers.usable_cores.__wrapped__() == 3


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    with Pool(100) as pool:
        assert pool.size == 100
    monkeypatch.setattr(sys, "platform", "win32")
    with Pool(100, threads=1) as pool:
        assert pool.size == 61
