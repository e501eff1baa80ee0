//! Decodes images and writes them as JPEG, for a Scrapy project's `ImagesPipeline`. Every call here blocks.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage, Rgba};

/// This is Pillow's default.
const JPEG_QUALITY: u8 = 75;
/// A JPEG file has 16 bits for each side.
const MAX_SIDE: u32 = 65_535;
/// At its height, decoding holds no more than this many copies of the pixels.
const COPIES: u64 = 3;
/// The sharp filter takes 16 bytes for each pixel that it passes on, so a box filter first shrinks a large
/// image to this many times the size that is wanted.
const OVERSAMPLING: u32 = 3;
const END_OF_JPEG: &[u8] = b"\xFF\xD9";
const FORMATS: [(ImageFormat, &str); 5] = [
    (ImageFormat::Jpeg, "JPEG"),
    (ImageFormat::Png, "PNG"),
    (ImageFormat::Gif, "GIF"),
    (ImageFormat::WebP, "WEBP"),
    (ImageFormat::Bmp, "BMP"),
];

/// An image that is upright and opaque.
pub struct Picture {
    pub pixels: RgbImage,
    /// This is Pillow's name for the format that it came in.
    pub format: &'static str,
    /// It came as a JPEG in colour that needs no turning.
    pub is_plain_jpeg: bool,
}

impl Picture {
    /// Decodes an image within `room` bytes of memory.
    pub fn decode(content: &[u8], room: usize) -> Result<Self, String> {
        let guessed = image::guess_format(content).ok();
        let (format, name) = (FORMATS.into_iter().find(|(format, _)| Some(*format) == guessed))
            .ok_or("it is not a JPEG, PNG, GIF, WebP or BMP image")?;
        let damaged = |error| format!("the {name} image cannot be read: {error}");
        let mut limits = image::Limits::default();
        limits.max_alloc = Some(room as u64);
        let mut reader = ImageReader::with_format(Cursor::new(content), format);
        reader.limits(limits);
        let mut decoder = reader.into_decoder().map_err(damaged)?;

        let (width, height) = decoder.dimensions();
        if width.max(height) > MAX_SIDE || width.min(height) == 0 {
            return Err(format!("a JPEG file cannot hold {width}x{height} pixels"));
        }
        if COPIES * decoder.total_bytes().max(4 * u64::from(width) * u64::from(height)) > room as u64 {
            return Err(too_large(width, height));
        }
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let frame = (format == ImageFormat::Jpeg).then(|| jpeg_frame(content)).flatten();
        // The decoder would fill in what is missing.
        if frame.is_some_and(|(_, rest)| memchr::memmem::rfind(rest, END_OF_JPEG).is_none()) {
            return Err("the JPEG image is cut short".into());
        }
        let is_plain_jpeg = orientation == Orientation::NoTransforms && matches!(frame, Some((3, _)));
        let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        image.apply_orientation(orientation);
        Ok(Self { pixels: on_white(image), format: name, is_plain_jpeg })
    }

    /// Writes the picture at its own size or a smaller one, within `room` bytes of memory.
    pub fn to_jpeg(&self, width: u32, height: u32, room: usize) -> Result<Vec<u8>, String> {
        let own = self.pixels.dimensions();
        if !(1..=own.0).contains(&width) || !(1..=own.1).contains(&height) {
            return Err(format!("an image of {}x{} pixels cannot be shrunk to {width}x{height}", own.0, own.1));
        }
        if (width, height) == own {
            return jpeg(&self.pixels).map_err(|error| error.to_string());
        }
        let rough = (own.0.min(OVERSAMPLING * width), own.1.min(OVERSAMPLING * height));
        if u64::from(rough.0) * (3 * u64::from(rough.1) + (16 + 3) * u64::from(height)) > room as u64 {
            return Err(too_large(own.0, own.1));
        }
        let shrunk = (rough != own).then(|| imageops::thumbnail(&self.pixels, rough.0, rough.1));
        let resized = imageops::resize(shrunk.as_ref().unwrap_or(&self.pixels), width, height, FilterType::Lanczos3);
        jpeg(&resized).map_err(|error| error.to_string())
    }
}

fn too_large(width: u32, height: u32) -> String {
    format!("an image of {width}x{height} pixels needs more memory than PLUGIN_MEMORY_LIMIT leaves")
}

/// Returns how many colour components a JPEG file has, and what follows that count. The decoder reports a CMYK file
/// as RGB.
fn jpeg_frame(content: &[u8]) -> Option<(u8, &[u8])> {
    let mut segment = content.get(2..)?;
    loop {
        match *segment {
            // A frame's header has its length, the precision and the two sides ahead of the count.
            [0xFF, 0xC0..=0xC2, _, _, _, _, _, _, _, count, ref rest @ ..] => return Some((count, rest)),
            [0xFF, _, high, low, ..] => segment = segment.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?,
            _ => return None,
        }
    }
}

fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let Rgba([red, green, blue, alpha]) = image[(x, y)];
        let blend = |value: u8| 255 - ((u32::from(255 - value) * u32::from(alpha) + 127) / 255) as u8;
        Rgb([red, green, blue].map(blend))
    })
}

fn jpeg(pixels: &RgbImage) -> ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(pixels)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use image::RgbaImage;
    use proptest::prelude::*;

    use super::*;

    const ROOM: usize = 4 << 20;

    fn file(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        image.into().write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    fn sample(format: ImageFormat) -> Vec<u8> {
        file(RgbImage::from_fn(24, 12, |x, y| Rgb([10 * x as u8, 20 * y as u8, 7])), format)
    }

    #[test]
    fn each_format_becomes_a_jpeg_of_the_size_that_is_asked_for() {
        for (format, name) in FORMATS {
            let picture = Picture::decode(&sample(format), ROOM).unwrap();
            assert_eq!((picture.format, picture.is_plain_jpeg), (name, name == "JPEG"));
            for size in [(24, 12), (12, 6), (2, 1)] {
                let written = Picture::decode(&picture.to_jpeg(size.0, size.1, ROOM).unwrap(), ROOM).unwrap();
                assert_eq!((written.format, written.pixels.dimensions()), ("JPEG", size));
            }
            assert!(picture.to_jpeg(25, 12, ROOM).is_err() && picture.to_jpeg(0, 1, ROOM).is_err());
        }
    }

    #[test]
    fn transparency_is_laid_on_white_as_pillow_lays_it() {
        let png = file(RgbaImage::from_pixel(1, 1, Rgba([0, 127, 255, 50])), ImageFormat::Png);
        assert_eq!(Picture::decode(&png, ROOM).unwrap().pixels[(0, 0)], Rgb([205, 230, 255]));
    }

    #[test]
    fn exif_turns_an_image() {
        let turn = b"\xFF\xE1\0\x22Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let jpeg = sample(ImageFormat::Jpeg);
        let picture = Picture::decode(&[&jpeg[..2], turn, &jpeg[2..]].concat(), ROOM).unwrap();
        assert_eq!((picture.pixels.dimensions(), picture.is_plain_jpeg), ((12, 24), false));
    }

    #[test]
    fn a_file_that_is_cut_short_is_refused() {
        for (format, name) in FORMATS {
            let whole = sample(format);
            assert!(Picture::decode(&whole[..whole.len() - 20], ROOM).is_err(), "{name}");
        }
    }

    #[test]
    fn a_small_file_of_many_pixels_is_refused() {
        let png = file(image::GrayImage::new(700, 700), ImageFormat::Png);
        assert!(png.len() < 20_000);
        assert!(Picture::decode(&png, ROOM).err().unwrap().contains("PLUGIN_MEMORY_LIMIT"));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_damaged_image_fails_or_stays_within_its_room(
            kind in 0..FORMATS.len(),
            changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        ) {
            let mut content = sample(FORMATS[kind].0);
            for (place, byte) in changes {
                *place.get_mut(&mut content) = byte;
            }
            if let Ok(picture) = Picture::decode(&content, ROOM) {
                prop_assert!(picture.pixels.len() <= ROOM && picture.to_jpeg(1, 1, ROOM).is_ok());
            }
        }
    }
}
