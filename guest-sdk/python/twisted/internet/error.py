"""The errors of connections and timers that spiders and middlewares name."""

from twisted._absent import absent_names


class AlreadyCalled(ValueError):
    pass


class AlreadyCancelled(ValueError):
    pass


class DNSLookupError(OSError):
    pass


class ConnectError(Exception):
    pass


class ConnectBindError(ConnectError):
    pass


class UnknownHostError(ConnectError):
    pass


class NoRouteError(ConnectError):
    pass


class ConnectionRefusedError(ConnectError):
    pass


class TCPTimedOutError(ConnectError):
    pass


class UserError(ConnectError):
    pass


class TimeoutError(UserError):
    pass


class SSLError(ConnectError):
    pass


class ConnectingCancelledError(Exception):
    pass


class ConnectionClosed(Exception):
    pass


class ConnectionLost(ConnectionClosed):
    pass


class ConnectionAborted(ConnectionLost):
    pass


class ConnectionDone(ConnectionClosed):
    pass


class CertificateError(Exception):
    pass


class CannotListenError(Exception):
    pass


class ReactorNotRunning(RuntimeError):
    pass


class ReactorNotRestartable(RuntimeError):
    pass


class ReactorAlreadyRunning(RuntimeError):
    pass


class ReactorAlreadyInstalledError(AssertionError):
    pass


__getattr__ = absent_names(__name__)
