"""The short form of the soak run."""

from benchmarks.soak import soak


def test_random_kills_lose_and_change_nothing(tmp_path_factory):
    faults, happened = soak(tmp_path_factory.mktemp("c"), jobs=80, kills=4, seed=1)
    assert faults == {"lost": 0, "accepted twice": 0, "written twice": 0, "different": 0}
    assert happened["outcomes"].keys() == {"succeeded", "too_few_rows"}
