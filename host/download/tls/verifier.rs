//! The verifier decides which servers' certificates are trusted. Nothing here does any fetching: it names
//! what is missing.

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use openssl::asn1::Asn1Time;
use openssl::nid::Nid;
use openssl::pkcs7::Pkcs7;
use openssl::x509::{X509, X509Ref, X509VerifyResult};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, SignatureScheme};
use tokio::sync::OnceCell;
use url::Url;

const MAX_CHAIN: usize = 6;
const KEPT_ISSUERS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

static SYSTEM: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

#[derive(Debug, thiserror::Error)]
#[error("its issuer is not known")]
pub struct MissingIssuer(pub Url);

/// The certificates that were fetched because servers left them out. They are links in a chain, and never roots.
#[derive(Debug)]
pub struct Issuers(Mutex<LruCache<Url, Arc<OnceCell<Vec<X509>>>>>);

impl Default for Issuers {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(KEPT_ISSUERS)))
    }
}

impl Issuers {
    fn by_url(&self) -> MutexGuard<'_, LruCache<Url, Arc<OnceCell<Vec<X509>>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the certificates in the file that `fetch` gets. Those who ask for one URL together share the fetch.
    pub async fn learn<E>(&self, url: &Url, fetch: impl Future<Output = Result<bytes::Bytes, E>>) -> Result<(), E> {
        let cell = self.by_url().get_or_insert_ref(url, Arc::default).clone();
        cell.get_or_try_init(|| async { fetch.await.map(|file| certificates_in(&file)) }).await.map(drop)
    }

    fn at(&self, url: &Url) -> Option<Vec<X509>> {
        self.by_url().get(url)?.get().cloned()
    }
}

/// Returns the certificates in a file. Authorities publish DER, PKCS #7 or PEM.
fn certificates_in(file: &[u8]) -> Vec<X509> {
    let bundled = |bundle: Pkcs7| Some(bundle.signed()?.certificates()?.iter().map(X509Ref::to_owned).collect());
    (X509::from_der(file).ok().map(|one| vec![one]))
        .or_else(|| Pkcs7::from_der(file).ok().and_then(bundled))
        .or_else(|| X509::stack_from_pem(file).ok())
        .unwrap_or_default()
}

fn issuer_url(certificate: &X509) -> Option<Url> {
    let accesses = certificate.authority_info()?;
    let issuers = accesses.iter().filter(|access| access.method().nid() == Nid::AD_CA_ISSUERS);
    issuers.filter_map(|access| Url::parse(access.location().uri()?).ok()).find(|url| url.scheme() == "http")
}

#[derive(Debug)]
pub struct Verifier {
    schemes: Vec<SignatureScheme>,
    /// The checks on a certificate. Without them, every certificate is trusted.
    checks: Option<Checks>,
}

#[derive(Debug)]
struct Checks {
    platform: rustls_platform_verifier::Verifier,
    extra: Vec<CertificateDer<'static>>,
    issuers: Arc<Issuers>,
}

impl Verifier {
    pub fn strict(
        provider: &Arc<CryptoProvider>,
        extra: Vec<CertificateDer<'static>>,
        issuers: Arc<Issuers>,
    ) -> Result<Self, Error> {
        let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(extra.clone(), provider.clone())?;
        Ok(Self { schemes: platform.supported_verify_schemes(), checks: Some(Checks { platform, extra, issuers }) })
    }

    pub fn accepting_any(provider: &CryptoProvider) -> Self {
        Self { schemes: provider.signature_verification_algorithms.supported_schemes(), checks: None }
    }
}

impl Checks {
    fn verify(
        &self,
        own: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verify = |intermediates: &[_]| self.platform.verify_server_cert(own, intermediates, name, ocsp, now);
        let unknown = Error::from(CertificateError::UnknownIssuer);
        match verify(sent) {
            Err(_) if self.extra.iter().chain(&*SYSTEM).any(|trusted| trusted == own) => verify_trusted(own, name, now),
            Err(error) if error == unknown => {
                let (fetched, missing) = self.follow_issuers(own, sent);
                match (verify(&[sent, &fetched].concat()), missing) {
                    (Err(error), Some(url)) if error == unknown => {
                        Err(CertificateError::Other(OtherError(Arc::new(MissingIssuer(url)))).into())
                    }
                    (result, _) => result,
                }
            }
            // webpki reports a self-signed certificate as an authority's that is used for a server.
            Err(_) if X509::from_der(own).is_ok_and(|own| own.issued(&own) == X509VerifyResult::OK) => Err(unknown),
            result => result,
        }
    }

    /// Goes up a chain. Returns the fetched certificates that it needs, and the URL of the next if that is not here.
    fn follow_issuers(
        &self,
        own: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
    ) -> (Vec<CertificateDer<'static>>, Option<Url>) {
        let mut known: Vec<X509> = sent.iter().filter_map(|der| X509::from_der(der).ok()).collect();
        let (mut last, mut fetched) = (X509::from_der(own).ok(), Vec::new());
        for _ in 0..MAX_CHAIN {
            let Some(subject) = last else { break };
            let issuer_among =
                |known: &[X509]| known.iter().find(|issuer| issuer.issued(&subject) == X509VerifyResult::OK).cloned();
            if let (None, Some(url)) = (issuer_among(&known), issuer_url(&subject)) {
                let Some(found) = self.issuers.at(&url) else { return (fetched, Some(url)) };
                fetched.extend(found.iter().filter_map(|one| one.to_der().ok()).map(CertificateDer::from));
                known.extend(found);
            }
            last = issuer_among(&known);
        }
        (fetched, None)
    }
}

/// Verifies a certificate that is itself trusted. It needs no chain, but must be current and for the right name.
fn verify_trusted(own: &CertificateDer<'_>, name: &ServerName<'_>, now: UnixTime) -> Result<ServerCertVerified, Error> {
    rustls::client::verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
    let (Ok(own), Ok(now)) = (X509::from_der(own), Asn1Time::from_unix(now.as_secs() as _)) else {
        return Err(CertificateError::BadEncoding.into());
    };
    match (own.not_before() <= now, own.not_after() >= now) {
        (true, true) => Ok(ServerCertVerified::assertion()),
        (false, _) => Err(CertificateError::NotValidYet.into()),
        (_, false) => Err(CertificateError::Expired.into()),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.checks
            .as_ref()
            .map_or(Ok(ServerCertVerified::assertion()), |checks| checks.verify(own, sent, name, ocsp, now))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let verify = |checks: &Checks| checks.platform.verify_tls12_signature(message, own, signature);
        self.checks.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), verify)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let verify = |checks: &Checks| checks.platform.verify_tls13_signature(message, own, signature);
        self.checks.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), verify)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}
