//! An https server on loopback whose ciphers, chain and every byte a test decides.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use openssl::pkey::PKey;
use openssl::ssl::{AlpnError, SslAcceptor, SslAcceptorBuilder, SslMethod, SslStream, SslVersion, select_next_proto};
use openssl::x509::X509;
use rcgen::{Certificate, KeyPair};

pub type TlsStream = SslStream<TcpStream>;

pub struct OddTls(SslAcceptorBuilder);

impl OddTls {
    /// It shows this certificate alone.
    pub fn new(certificate: &Certificate, key: &KeyPair) -> Self {
        let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
        acceptor.set_certificate(&X509::from_der(certificate.der()).unwrap()).unwrap();
        acceptor.set_private_key(&PKey::private_key_from_pkcs8(&key.serialize_der()).unwrap()).unwrap();
        Self(acceptor)
    }

    /// Limits it to TLS 1.2 with these ciphers, under OpenSSL's names.
    pub fn with_ciphers(mut self, ciphers: &str) -> Self {
        self.0.set_max_proto_version(Some(SslVersion::TLS1_2)).unwrap();
        self.0.set_cipher_list(ciphers).unwrap();
        self
    }

    pub fn with_http2(mut self) -> Self {
        self.0.set_alpn_select_callback(|_, offered| select_next_proto(b"\x02h2", offered).ok_or(AlpnError::NOACK));
        self
    }

    /// Hands over each connection, and returns the site's URL.
    pub fn serve(self, handler: impl Fn(&mut TlsStream) -> Option<()> + Send + Sync + 'static) -> String {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new((self.0.build(), handler)));
        let url = format!("https://localhost:{}/", listener.local_addr().unwrap().port());
        std::thread::spawn(move || {
            for (stream, shared) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
                std::thread::spawn(move || shared.1(&mut shared.0.accept(stream).ok()?));
            }
        });
        url
    }

    /// Answers every request with a page titled `secure`, which ends with its connection.
    pub fn serve_page(self) -> String {
        self.serve(|stream| {
            read_request(stream)?;
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", super::html("secure", &[])).ok()
        })
    }
}

/// Reads the head of an HTTP/1 request, and returns its lines.
pub fn read_request(stream: &mut impl std::io::Read) -> Option<Vec<String>> {
    let lines = BufReader::with_capacity(1, stream).lines().map_while(Result::ok);
    Some(Vec::from_iter(lines.take_while(|line| !line.is_empty()))).filter(|lines| !lines.is_empty())
}
