import threading
from concurrent.futures import ThreadPoolExecutor

from kitsview.core.properties import cached_property


def test_two_instances_work_their_values_out_at_once_and_keep_them():
    meeting = threading.Barrier(2, timeout=20)

    class Meeting:
        @cached_property
        def place(self):
            return meeting.wait()

    both = [Meeting(), Meeting()]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda own: own.place, both))
    assert sorted(places) == [0, 1]
    assert [own.place for own in both] == places
