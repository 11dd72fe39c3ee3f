"""Word count for mrjob, in the fastest form that is still an ordinary job."""

from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.protocol import BytesProtocol, BytesValueProtocol


class WordCount(MRJob):
    # Bytes pass as they are, where the default protocols would encode JSON.
    INPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = BytesProtocol

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[bytes, bytes]]:
        for word in line.split():
            yield word, b"1"

    # A combiner would only add a pass, since nothing crosses a network.
    def reducer(self, word: bytes, counts: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
        yield word, b"%d" % sum(map(int, counts))


if __name__ == "__main__":
    WordCount.run()
