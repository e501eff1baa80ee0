"""This module has lxml's exceptions."""


class Error(Exception):
    pass


class LxmlError(Error):
    error_log: tuple[()] = ()


class LxmlSyntaxError(LxmlError, SyntaxError):
    pass


class ParseError(LxmlSyntaxError):
    def __init__(self, message: str, code: int = 0, line: int = 0, column: int = 0, filename: str | None = None):
        super().__init__(message)
        self.code, self.position, self.lineno, self.filename = code, (line, column), line, filename


class XMLSyntaxError(ParseError):
    pass


class ParserError(LxmlError):
    pass


class SerialisationError(LxmlError):
    pass


class DocumentInvalid(LxmlError):
    pass


class XPathError(LxmlError):
    pass


class XPathEvalError(XPathError):
    pass


class XPathSyntaxError(LxmlSyntaxError, XPathError):
    pass
