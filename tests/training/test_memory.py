import platform
import threading

import psutil
import pytest

from tqa_lib.training.memory import ready_allocator


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is set up")
def test_what_an_earlier_trials_thread_freed_is_handed_back():
    survivors = []

    def trial():
        blocks = [bytearray(b"x") * 100_000 for _ in range(2000)]
        survivors.extend(blocks[::100])

    ready_allocator()
    thread = threading.Thread(target=trial)
    thread.start()
    thread.join()
    before = psutil.Process().memory_info().rss
    ready_allocator()
    assert before - psutil.Process().memory_info().rss > 100e6
