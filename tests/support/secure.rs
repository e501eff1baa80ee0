//! An https server on loopback, with a certificate authority of its own.

use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

/// Every page's title is the protocol that fetched it.
pub struct SecureSite {
    pub port: u16,
    pub authority_pem: String,
}

/// An authority's certificate as PEM, and a certificate from it for `localhost` alone, with its key.
pub fn certified() -> (String, Certificate, KeyPair) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority).unwrap();
    (authority.pem(), certificate, key)
}

impl SecureSite {
    /// `protocol` is `h2` or `http/1.1`.
    pub fn new(protocol: &'static str) -> Self {
        let (authority_pem, certificate, key) = certified();
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut config =
            config.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap()).unwrap();
        config.alpn_protocols = vec![protocol.into()];
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        listener.set_nonblocking(true).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(serve(acceptor.clone(), stream, protocol));
                }
            })
        });
        Self { port, authority_pem }
    }

    pub fn url(&self, host: &str) -> String {
        format!("https://{host}:{}/", self.port)
    }
}

async fn serve(acceptor: TlsAcceptor, stream: TcpStream, protocol: &str) -> Option<()> {
    let mut stream = acceptor.accept(stream).await.ok()?;
    let body = super::html(protocol, &[]);
    if protocol == "h2" {
        let mut connection = h2::server::handshake(stream).await.ok()?;
        loop {
            let (_, mut responder) = connection.accept().await?.ok()?;
            responder.send_response(http::Response::new(()), false).ok()?.send_data(body.clone().into(), true).ok()?;
        }
    }
    let mut lines = BufReader::new(&mut stream).lines();
    while !lines.next_line().await.ok()??.is_empty() {}
    // No length, and no TLS goodbye either, as many small servers have it.
    stream.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{body}").as_bytes()).await.ok()?;
    stream.flush().await.ok()
}
