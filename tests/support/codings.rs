//! Compressing a body as a server would.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

/// `coding` is `gzip`, `zlib`, `raw`, `br`, `zstd`, or `flushed` for gzip that is never finished.
pub fn pack(coding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut packer: Box<dyn Read> = match coding {
        "gzip" => Box::new(GzEncoder::new(bytes, Compression::fast())),
        "zlib" => Box::new(ZlibEncoder::new(bytes, Compression::fast())),
        "raw" => Box::new(DeflateEncoder::new(bytes, Compression::fast())),
        "br" => Box::new(brotli::CompressorReader::new(bytes, 4096, 1, 20)),
        "zstd" => Box::new(zstd::stream::read::Encoder::new(bytes, 1).unwrap()),
        "flushed" => {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
            packer.write_all(bytes).and_then(|()| packer.flush()).unwrap();
            return packer.get_ref().clone();
        }
        other => panic!("there is no coding {other}"),
    };
    let mut packed = Vec::new();
    packer.read_to_end(&mut packed).unwrap();
    packed
}
