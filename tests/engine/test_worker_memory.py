import platform
import threading

import psutil
import pytest

from tqa_lib.engine.backend.supervisor import _free_memory


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc keeps heaps by thread")
def test_what_an_earlier_trials_thread_freed_is_handed_back():
    survivors = []

    def trial():
        blocks = [bytearray(b"x") * 100_000 for _ in range(2000)]
        survivors.extend(blocks[::100])

    _free_memory()
    thread = threading.Thread(target=trial)
    thread.start()
    thread.join()
    before = psutil.Process().memory_info().rss
    _free_memory()
    assert before - psutil.Process().memory_info().rss > 100e6
