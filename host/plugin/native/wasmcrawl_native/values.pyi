# The process is given the SDK's own source under this name, so that both ends have one codec.
from wasmcrawl._project.native_values import Codec as Codec
from wasmcrawl._project.native_values import Foreign as Foreign
from wasmcrawl._project.native_values import NotPlain as NotPlain
