"""The HTTP client's errors. The client itself is not here, since the host downloads."""

from twisted._absent import absent_names

from ._newclient import RequestGenerationFailed as RequestGenerationFailed
from ._newclient import RequestTransmissionFailed as RequestTransmissionFailed
from ._newclient import ResponseFailed as ResponseFailed
from ._newclient import ResponseNeverReceived as ResponseNeverReceived


class PartialDownloadError(Exception):
    pass


__getattr__ = absent_names(__name__)
