//! TLS: by rustls, or by OpenSSL for a server that has only ciphers which rustls leaves out.
//! In both cases the one verifier judges the certificate before anything is sent.

mod old_ciphers;
mod verifier;

use std::io;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use http::Version;
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig};
use tokio_rustls::TlsConnector;
use url::Url;

pub use self::verifier::Issuers;
use self::verifier::{MissingIssuer, Verifier};
use super::transport::Stream;
use crate::model::{Cause, Failure};
use crate::settings::Settings;

/// The system's roots, and what the operator adds to them.
pub struct Trust {
    verifies: bool,
    extra: Vec<CertificateDer<'static>>,
    /// The digest of what is trusted. Two that believe the same certificates have the same digest.
    pub digest: u128,
    pub issuers: Arc<Issuers>,
    /// The TLS clients, made on first use. Reading the system's roots takes longer than a small crawl, so
    /// plain HTTP goes without.
    clients: OnceLock<Result<Clients, rustls::Error>>,
}

struct Clients {
    verifier: Arc<Verifier>,
    http1: TlsConnector,
    http2: TlsConnector,
}

/// The sets of protocols that a server can be offered.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    /// HTTP/2 as well as HTTP/1.1.
    Http2,
    Http1,
    /// HTTP/1.1, also with CBC and with RSA key exchange.
    OldCiphers,
}

/// The reasons why a connection could not be secured.
pub enum Refused {
    /// Another offer may fare better.
    Handshake(Failure),
    Certificate(Failure),
    /// The certificate's issuer is not known, and is said to be at this URL.
    MissingIssuer(Box<Url>),
}

impl From<Refused> for Failure {
    fn from(refused: Refused) -> Self {
        match refused {
            Refused::Handshake(failure) | Refused::Certificate(failure) => failure,
            Refused::MissingIssuer(_) => Self::new(Cause::Tls, rustls::Error::from(CertificateError::UnknownIssuer)),
        }
    }
}

impl From<&rustls::Error> for Refused {
    fn from(error: &rustls::Error) -> Self {
        match error {
            rustls::Error::InvalidCertificate(CertificateError::Other(other))
                if let Some(MissingIssuer(url)) = other.0.downcast_ref() =>
            {
                Self::MissingIssuer(url.clone().into())
            }
            rustls::Error::InvalidCertificate(_) => Self::Certificate(Failure::new(Cause::Tls, error)),
            _ => Self::Handshake(Failure::new(Cause::Handshake, error)),
        }
    }
}

impl From<io::Error> for Refused {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            Some(error) => error.into(),
            None => Self::Handshake(Failure::new(Cause::Connect, error)),
        }
    }
}

impl Trust {
    pub fn new(settings: &Settings) -> Result<Self> {
        let read = |path| {
            let pem = std::fs::read(path)?;
            let all: Option<Vec<_>> =
                CertificateDer::pem_slice_iter(encoding_rs::UTF_8.decode(&pem).0.as_bytes()).map(Result::ok).collect();
            all.filter(|all| !all.is_empty()).context("it holds no certificate in PEM form")
        };
        let extra = settings
            .download_ca_file
            .as_ref()
            .map(|path| read(path).with_context(|| format!("DOWNLOAD_CA_FILE {}", path.display())));
        let (verifies, extra) = (settings.download_verify_certificates, extra.transpose()?.unwrap_or_default());
        let (mut hasher, mut digest) = (blake3::Hasher::new(), [0; 16]);
        extra.iter().for_each(|certificate| _ = hasher.update(certificate));
        hasher.update(&[verifies.into()]).finalize_xof().fill(&mut digest);
        Ok(Self {
            verifies,
            extra,
            digest: u128::from_le_bytes(digest),
            issuers: Arc::default(),
            clients: OnceLock::new(),
        })
    }

    fn clients(&self) -> Result<Clients, rustls::Error> {
        // This is the browsers' order. With P-384 ahead of X25519, a server without ML-KEM asks for a second, slower key.
        let kx_groups = vec![kx_group::X25519MLKEM768, kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
        let provider = Arc::new(CryptoProvider { kx_groups, ..default_provider() });
        let verifier = Arc::new(match self.verifies {
            true => Verifier::strict(&provider, self.extra.clone(), self.issuers.clone())?,
            false => Verifier::accepting_any(&provider),
        });
        let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = config.dangerous().with_custom_certificate_verifier(verifier.clone()).with_no_client_auth();
        let offering = |protocols: &[&str]| {
            let mut config = config.clone();
            config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
            TlsConnector::from(Arc::new(config))
        };
        Ok(Clients { http1: offering(&["http/1.1"]), http2: offering(&["h2", "http/1.1"]), verifier })
    }

    /// Starts TLS with the URL's host, and returns the version of HTTP that was agreed on too.
    pub(super) async fn secure(&self, stream: Stream, url: &Url, offer: Offer) -> Result<(Stream, Version), Refused> {
        let unusable = |error: &dyn std::error::Error| Refused::Certificate(Failure::new(Cause::Tls, error));
        let clients = self.clients.get_or_init(|| self.clients()).as_ref().map_err(|error| unusable(error))?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
        let name = ServerName::try_from(host.to_owned()).map_err(|error| unusable(&error))?;
        let client = match offer {
            Offer::Http2 => &clients.http2,
            Offer::Http1 => &clients.http1,
            Offer::OldCiphers => {
                return Ok((old_ciphers::secure(stream, &name, &clients.verifier).await?, Version::HTTP_11));
            }
        };
        let stream = client.connect(name, stream).await?;
        let version =
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") { Version::HTTP_2 } else { Version::HTTP_11 };
        Ok((Box::new(stream), version))
    }
}
