from job import WordCount
from mrhost.testing import run_map


def test_each_word_counts_once():
    output = run_map(WordCount, ["to be\tor", "", " to "])
    assert output.pairs == [("to", 1), ("be", 1), ("or", 1), ("to", 1)]
