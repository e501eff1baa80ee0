"""The dispatcher's errors."""


class DispatcherError(Exception):
    pass


class DispatcherKeyError(KeyError, DispatcherError):
    pass


class DispatcherTypeError(TypeError, DispatcherError):
    pass
