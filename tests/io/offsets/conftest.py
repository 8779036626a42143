import pytest


@pytest.fixture
def about():
    """A tuple that equals any whose numbers are close. Words and ``None`` must be the same."""

    def approximate(values, rel):
        return tuple(pytest.approx(v, rel) if isinstance(v, int | float) else v for v in values)

    return approximate
