"""The errors of HTTP exchanges that spiders and middlewares name."""

from twisted._absent import absent_names


class ParseError(Exception):
    pass


class RequestNotSent(Exception):
    pass


class RequestGenerationFailed(Exception):
    pass


class RequestTransmissionFailed(Exception):
    pass


class ResponseFailed(Exception):
    pass


class ResponseNeverReceived(ResponseFailed):
    pass


__getattr__ = absent_names(__name__)
