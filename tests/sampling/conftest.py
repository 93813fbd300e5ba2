import pytest
from helpers.peers import peer

from pgmcount.sampling import sampler


@pytest.fixture
def use_kernel(monkeypatch):
    """A function that puts the samples that follow on the compiled path, or keeps them off it."""

    def use(is_wanted):
        if is_wanted:
            peer("numba")
        monkeypatch.setattr(sampler, "chooses_kernel", lambda links, n: is_wanted)

    return use
