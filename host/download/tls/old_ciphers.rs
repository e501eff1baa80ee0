//! TLS by OpenSSL, for the older ciphers that browsers still speak.
//!
//! The newer ones and TLS 1.3 are on offer here too, so nobody gains by breaking the first handshake.

use std::pin::Pin;
use std::sync::LazyLock;

use openssl::error::ErrorStack;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslMode, SslOptions, SslVerifyMode, SslVersion};
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_openssl::SslStream;

use super::Refused;
use super::verifier::Verifier;
use crate::download::transport::Stream;
use crate::model::{Cause, Failure};

const CIPHERS: &str = "HIGH:!aNULL:!eNULL:!PSK:!SRP:@SECLEVEL=1";
/// These are OpenSSL's `SSL_OP_LEGACY_SERVER_CONNECT` and `SSL_OP_IGNORE_UNEXPECTED_EOF`, which the crate does not
/// name. rustls too takes a server that lacks secure renegotiation, and HTTP's framing tells a body that is cut short.
const LENIENT: SslOptions = SslOptions::from_bits_retain(0x4 | 0x80);

static CONTEXT: LazyLock<Result<SslContext, ErrorStack>> = LazyLock::new(|| {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    context.set_cipher_list(CIPHERS)?;
    context.set_options(LENIENT | SslOptions::NO_RENEGOTIATION | SslOptions::NO_COMPRESSION);
    context.set_mode(SslMode::AUTO_RETRY | SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE);
    // OpenSSL still checks that the server holds its certificate's key. `secure` judges the certificate.
    context.set_verify(SslVerifyMode::NONE);
    Ok(context.build())
});

fn failed(error: impl std::fmt::Display) -> Refused {
    Refused::Handshake(Failure::new(Cause::Handshake, error))
}

pub async fn secure(stream: Stream, name: &ServerName<'_>, verifier: &Verifier) -> Result<Stream, Refused> {
    let mut ssl = Ssl::new(CONTEXT.as_ref().map_err(failed)?).map_err(failed)?;
    if let ServerName::DnsName(name) = name {
        ssl.set_hostname(name.as_ref()).map_err(failed)?;
    }
    let mut stream = SslStream::new(ssl, stream).map_err(failed)?;
    Pin::new(&mut stream).connect().await.map_err(|error| error.into_io_error().map_or_else(failed, Refused::from))?;

    let chain = stream.ssl().peer_cert_chain().into_iter().flatten().map(|one| one.to_der().map(CertificateDer::from));
    let chain = chain.collect::<Result<Vec<_>, _>>().map_err(failed)?;
    let (own, intermediates) = chain.split_first().ok_or_else(|| failed("the server has no certificate"))?;
    verifier
        .verify_server_cert(own, intermediates, name, &[], UnixTime::now())
        .map_err(|error| Refused::from(&error))?;
    Ok(Box::new(stream))
}
