"""The errors of HTTP exchanges that spiders and middlewares name."""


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
