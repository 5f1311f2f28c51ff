from concurrent.futures import ThreadPoolExecutor
from queue import Empty

from kombu import Connection


def test_each_message_is_taken_whole_and_once_while_others_write(tmp_path):
    def connect():
        return Connection("localhost", transport="workers.broker:Transport", transport_options={"folder": tmp_path})

    def write():
        with connect() as connection:
            for number in range(100):  # straight to the queue, as Celery sends
                connection.Producer().publish({"number": number, "padding": "x" * 100_000}, routing_key="work")

    def read():
        taken = []
        with connect() as connection, connection.SimpleQueue("work", no_ack=True) as queue:
            while True:
                written = writer.done()
                try:
                    taken.append(queue.get_nowait().payload["number"])
                except Empty:
                    if written:
                        return taken

    with ThreadPoolExecutor(3) as pool:
        writer = pool.submit(write)
        readers = [pool.submit(read) for _ in range(2)]
    assert sorted(readers[0].result() + readers[1].result()) == list(range(100))


def test_a_worker_starts_after_the_brokers_folder_was_lost(tmp_path):
    options = {"transport": "workers.broker:Transport", "transport_options": {"folder": tmp_path / "lost"}}
    with Connection("localhost", **options) as connection, connection.SimpleQueue("work", no_ack=True) as queue:
        assert queue.qsize() == 0
