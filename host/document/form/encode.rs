//! Encodes fields as a query or as a body, in the three forms that browsers send.

use encoding_rs::Encoding;
use url::{Url, form_urlencoded};

use super::{FormContent, FormField};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enctype {
    UrlEncoded,
    Multipart,
    Plain,
}

#[derive(Debug)]
pub struct FormSubmission {
    pub url: Url,
    /// The content type and the body of a POST. `None` is a GET.
    pub body: Option<(String, Vec<u8>)>,
}

/// Encodes a submission. Without an `enctype` the fields become the URL's query.
pub fn encode(
    mut url: Url,
    enctype: Option<Enctype>,
    fields: &[FormField],
    encoding: &'static Encoding,
) -> FormSubmission {
    let bytes = |text: &str| {
        encoding.encode(&text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n")).0.into_owned()
    };
    let pairs = fields.iter().map(|field| {
        let (FormContent::Text(text) | FormContent::File { name: text, .. }) = &field.value;
        [bytes(&field.name), bytes(text)]
    });
    let query = || {
        pairs
            .clone()
            .map(|pair| pair.map(|bytes| form_urlencoded::byte_serialize(&bytes).collect::<String>()).join("="))
            .collect::<Vec<_>>()
            .join("&")
    };
    let body = enctype.map(|enctype| match enctype {
        Enctype::UrlEncoded => ("application/x-www-form-urlencoded".into(), query().into()),
        Enctype::Plain => (
            "text/plain".into(),
            pairs.clone().flat_map(|[name, value]| [name, b"=".into(), value, b"\r\n".into()].concat()).collect(),
        ),
        Enctype::Multipart => multipart(fields, bytes),
    });
    if body.is_none() {
        url.set_query(Some(&query()));
    }
    FormSubmission { url, body }
}

fn multipart(fields: &[FormField], bytes: impl Fn(&str) -> Vec<u8>) -> (String, Vec<u8>) {
    let quoted =
        |text: &str| bytes(&format!("\"{}\"", text.replace('\n', "%0A").replace('\r', "%0D").replace('"', "%22")));
    let part = |field: &FormField| {
        let rest = match &field.value {
            FormContent::Text(text) => [&b"\r\n\r\n"[..], &bytes(text)].concat(),
            FormContent::File { name, media_type, bytes } => {
                let media_type = Some(media_type.replace(char::is_control, ""))
                    .filter(|text| !text.is_empty())
                    .unwrap_or("application/octet-stream".into());
                [&b"; filename="[..], &quoted(name), b"\r\nContent-Type: ", media_type.as_bytes(), b"\r\n\r\n", bytes]
                    .concat()
            }
        };
        [&b"\r\nContent-Disposition: form-data; name="[..], &quoted(&field.name), &rest, b"\r\n"].concat()
    };
    let parts: Vec<_> = fields.iter().map(part).collect();
    // No content holds its own hash, and equal forms get equal bodies, as the duplicate filter needs.
    let boundary = format!("wasmcrawl{}", &blake3::hash(&parts.concat()).to_hex()[..32]);
    let body = parts
        .into_iter()
        .flat_map(|part| [format!("--{boundary}").into_bytes(), part])
        .chain([format!("--{boundary}--\r\n").into_bytes()]);
    (format!("multipart/form-data; boundary={boundary}"), body.flatten().collect())
}
