import sys

from mrhost import Job


def bytes_of(word):
    return word.encode("utf-8", "surrogateescape")


def key_of(word, number):
    return word, number, len(bytes_of(word)) / 2, bytes_of(word)[:2]


class Conformance(Job):
    def __init__(self):
        self.seen = 0

    def defaults(self):
        if fold := self.config.get("fold"):
            return {"reducer": fold, "combiner": fold}
        return {"group-by": "1", "sort-by": "1,2:desc"}

    def map_setup(self):
        if self.config.get("fail") == "setup":
            raise ValueError("bad setup")
        yield key_of("setup:" + self.config.get("tag", ""), self.task_index), 0

    def map(self, offset, line):
        self.seen += 1
        if line == "fail":
            raise ValueError("bad record")
        if line == "where":
            place = self.input_name or "-", offset, self.task_count
            self.write_named("where", self.input_path, place)
        elif line == "side":
            with open("side.txt") as file:
                self.write_named("side", None, file.read())
        else:
            word, _, number = line.rpartition(" ")
            yield key_of(word, int(number)), self.seen
            self.increment("conformance", "lines")
            self.status("mapping")

    def map_cleanup(self):
        print("mapper cleanup", file=sys.stderr)
        yield key_of("cleanup", self.task_index), self.seen

    def combine(self, key, values):
        yield key, sum(values)
        self.increment("conformance", "combined")

    def partition(self, key, partitions):
        return len(bytes_of(key[0])) % partitions

    def reduce_setup(self):
        yield "setup", (self.task_index, 0, 0, 0)

    def reduce(self, word, values):
        self.seen += 1
        if word == "boom":
            raise ValueError("bad group")
        count = checksum = 0
        for key, value in values.with_keys():
            if count == 0:
                first = key[1]
            count += 1
            checksum = (checksum * 31 + value) % 1000003
            if word == "skip":
                break
        yield word, (count, checksum, first, key[1])
        self.increment("conformance", "groups")

    def reduce_cleanup(self):
        yield "cleanup", (self.seen, 0, 0, 0)
