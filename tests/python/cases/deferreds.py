"""Failures, Deferreds and timers."""

import asyncio

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from support import raises, same
from twisted.internet import defer, error, reactor, task, threads
from twisted.python.failure import Failure

wait = maybe_deferred_to_future


def test_a_failure_tells_its_kind():
    try:
        raise error.TCPTimedOutError
    except Exception:
        failure = Failure()
    same(failure.check(KeyError, error.ConnectError), error.ConnectError)
    same((failure.check(error.TimeoutError), failure.trap(Exception)), (None, Exception))
    assert "test_a_failure_tells_its_kind" in failure.getTraceback()
    with raises(error.TCPTimedOutError):
        failure.trap(KeyError)
    same(repr(Failure(ValueError("no"))), "<twisted.python.failure.Failure builtins.ValueError: no>")


def test_a_result_crosses_between_callbacks_and_errbacks_and_waits_for_an_inner_deferred():
    outer, inner, seen = defer.Deferred(), defer.Deferred(), []
    outer.addCallback(lambda value: 1 / value).addCallback(seen.append)
    outer.addErrback(lambda failure: inner).addCallback(lambda value, step: seen.append(value + step), step=1)
    outer.callback(0)
    same(seen, [])
    inner.callback(4)
    same(seen, [5])
    with raises(defer.AlreadyCalledError):
        outer.callback(1)


async def test_inline_callbacks_get_results_and_errors():
    @defer.inlineCallbacks
    def steps():
        total = yield task.deferLater(reactor, 0.001, lambda: 1)
        for _ in range(3000):
            total += yield defer.succeed(1)
        try:
            yield defer.maybeDeferred(lambda: {}[0])
        except KeyError:
            total += yield threads.deferToThread(int, "9")
        return total

    same(await wait(steps()), 3010)


async def test_a_list_keeps_the_order_of_its_members():
    async def slow():
        await asyncio.sleep(0.001)
        return "slow"

    members = [deferred_from_coro(slow()), defer.fail(KeyError()), defer.succeed(1)]
    first, second, third = await wait(defer.DeferredList(members, consumeErrors=True))
    same((first, second[0], second[1].type, third), ((True, "slow"), False, KeyError, (True, 1)))
    with raises(defer.FirstError):
        await wait(defer.gatherResults([defer.Deferred(), defer.fail(KeyError())], consumeErrors=True))


async def test_a_timeout_cancels_what_it_waits_for():
    called = []
    with raises(defer.TimeoutError):
        await wait(task.deferLater(reactor, 60, called.append, 1).addTimeout(0.001, reactor))
    same(called, [])


async def test_a_looping_call_runs_until_it_is_stopped_or_fails():
    ticks = []
    loop = task.LoopingCall(lambda: ticks.append(1) or (len(ticks) == 3 and loop.stop()))
    same((await wait(loop.start(0.001)), ticks), (loop, [1, 1, 1]))
    with raises(ZeroDivisionError):
        await wait(task.LoopingCall(lambda: 1 / 0).start(0.001, now=False))


def test_a_lock_lets_one_in_at_a_time():
    lock, gate, entered = defer.DeferredLock(), defer.Deferred(), []
    lock.run(lambda: gate)
    lock.run(entered.append, "second")
    same(entered, [])
    gate.callback(None)
    same((entered, lock.locked), (["second"], False))
