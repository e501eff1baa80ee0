"""Who receives a signal, with which arguments, and what becomes of errors."""

import asyncio

from pydispatch import dispatcher
from scrapy.signalmanager import SignalManager
from support import logged, raises, same


class Sender:
    pass


def test_a_receiver_gets_only_the_arguments_that_it_takes():
    sender, signal = Sender(), object()
    manager = SignalManager(sender)
    receivers = [lambda: 0, lambda item, extra=5: (item, extra), lambda **named: sorted(named)]
    for receiver in [*receivers, receivers[-1]]:
        manager.connect(receiver, signal)
    results = [result for _, result in manager.send_catch_log(signal, item=1, spider=2)]
    same(results, [0, (1, 5), ["item", "sender", "signal", "spider"]])


def test_a_receiver_is_held_weakly_and_can_leave():
    class Listener:
        def hear(self):
            return 1

    manager, signal, gone, leaving = SignalManager(), object(), Listener(), Listener()
    manager.connect(gone.hear, signal)
    manager.connect(leaving.hear, signal)
    manager.connect(lambda: "kept", signal, weak=False)
    same(len(manager.send_catch_log(signal)), 3)
    del gone
    manager.disconnect(leaving.hear, signal)
    same([result for _, result in manager.send_catch_log(signal)], ["kept"])
    with raises(KeyError):
        manager.disconnect(leaving.hear, object())


def test_the_dispatcher_hears_every_crawler_and_a_crawler_only_its_own():
    first, second, signal = SignalManager(Sender()), SignalManager(Sender()), object()
    dispatcher.connect(lambda: "any", signal, weak=False)
    first.connect(lambda: "first", signal, weak=False)
    same([result for _, result in first.send_catch_log(signal)], ["first", "any"])
    same([result for _, result in second.send_catch_log(signal)], ["any"])


def test_an_error_is_logged_and_the_next_receiver_still_runs():
    manager, signal = SignalManager(), object()
    manager.connect(lambda: 1 / 0, signal, weak=False)
    manager.connect(lambda: "next", signal, weak=False)
    with logged("scrapy.utils.signal") as records:
        (_, failure), (_, after) = manager.send_catch_log(signal)
        manager.send_catch_log(signal, dont_log=ZeroDivisionError)
    same((failure.type, after, len(records)), (ZeroDivisionError, "next", 1))


async def test_receivers_that_wait_run_side_by_side():
    manager, signal, other = SignalManager(), object(), object()

    async def waiter():
        await manager.wait_for(other)
        return "woken"

    async def waker():
        await asyncio.sleep(0)
        manager.send_catch_log(other)
        raise KeyError("late")

    manager.connect(waiter, signal)
    manager.connect(waker, signal)
    with logged("scrapy.utils.signal") as records:
        (_, woken), (_, error) = await manager.send_catch_log_async(signal)
    same((woken, type(error), len(records)), ("woken", KeyError, 1))
