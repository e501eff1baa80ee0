"""What the cases share. The sandbox has no pytest."""

import logging
from contextlib import contextmanager


def same(found, expected):
    """Does as `assert found == expected`, and shows both if they differ."""
    assert found == expected, f"found {found!r}, expected {expected!r}"


@contextmanager
def raises(kind, text=""):
    """Requires the block to raise an exception of this kind, with this text in its message."""
    try:
        yield
    except kind as error:
        assert text in str(error), f"{text!r} is not in {error!r}"
    else:
        raise AssertionError(f"{kind} was not raised")


@contextmanager
def logged(name):
    """Gives a list that collects the records of a logger, which are kept out of the crawl's log."""
    records, handler, logger = [], logging.Handler(), logging.getLogger(name)
    handler.emit = records.append
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    try:
        yield records
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
