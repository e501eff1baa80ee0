//! Judging a server's certificate as libpq does.
//!
//! The recipes in PostgreSQL's manual make certificates that the web's rules refuse: of version 1, or
//! that are their own authority, and with the host in the common name alone.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

/// The certificates that `sslrootcert` trusts.
#[derive(Debug)]
pub struct Roots {
    pub chains: Arc<WebPkiServerVerifier>,
    /// The certificates that a server may show as its own, or that may have signed its certificate of version 1.
    pub direct: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
pub struct PostgresVerifier {
    /// The trusted roots. With none, the connection is encrypted and any server is trusted.
    pub roots: Option<Roots>,
    pub checks_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn parsed(certificate: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

fn public_key(certificate: &Certificate) -> SubjectPublicKeyInfoDer<'static> {
    certificate.tbs_certificate.subject_public_key_info.to_der().unwrap_or_default().into()
}

fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = public_key(signer);
    webpki::RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    })
}

fn is_current(certificate: &Certificate, now: UnixTime) -> bool {
    let validity = &certificate.tbs_certificate.validity;
    let [from, to] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    (from..=to).contains(&now.as_secs())
}

/// Returns whether a certificate is for a host. The common name counts only if there is no alternative name
/// of the host's own kind.
fn is_for(certificate: &Certificate, host: &str) -> bool {
    let matches = |pattern: &str| match pattern.strip_prefix("*.") {
        Some(domain) => host.split_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(domain)),
        None => pattern.eq_ignore_ascii_case(host),
    };
    let octets = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let Ok(names) = certificate.tbs_certificate.get::<SubjectAltName>() else { return false };
    let mut has_own_kind = false;
    for name in names.into_iter().flat_map(|(_, names)| names.0) {
        let (is_own_kind, is_host) = match name {
            GeneralName::DnsName(name) => (octets.is_none(), matches(name.as_str())),
            GeneralName::IpAddress(address) => (octets.is_some(), octets.as_deref() == Some(address.as_bytes())),
            _ => (false, false),
        };
        if is_host {
            return true;
        }
        has_own_kind |= is_own_kind;
    }
    let mut parts = certificate.tbs_certificate.subject.0.iter().flat_map(|parts| parts.0.iter());
    let common_name =
        parts.find(|part| part.oid == COMMON_NAME).and_then(|part| str::from_utf8(part.value.value()).ok());
    !has_own_kind && common_name.is_some_and(matches)
}

impl PostgresVerifier {
    fn vouches_for(&self, root: &Certificate, own: &Certificate, now: UnixTime) -> bool {
        let (body, authority) = (&own.tbs_certificate, &root.tbs_certificate);
        let is_authority = authority.version == Version::V1
            || authority.get::<BasicConstraints>().is_ok_and(|found| found.is_some_and(|(_, limits)| limits.ca));
        let is_issued = body.version == Version::V1
            && is_authority
            && body.issuer == authority.subject
            && body.to_der().is_ok_and(|body| has_signed(root, self.algorithms.all, &body, own.signature.raw_bytes()));
        (root == own || is_issued) && is_current(root, now) && is_current(own, now)
    }
}

impl ServerCertVerifier for PostgresVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let own = parsed(certificate)?;
        if !roots.direct.iter().flat_map(parsed).any(|root| self.vouches_for(&root, &own, now)) {
            // The name is looked at only once the chain has been found good.
            match roots.chains.verify_server_cert(certificate, intermediates, host, ocsp, now) {
                Ok(_)
                | Err(Error::InvalidCertificate(
                    CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
                )) => {}
                Err(error) => return Err(error),
            }
        }
        if self.checks_name && !is_for(&own, &host.to_str()) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let (own, mut schemes) = (parsed(certificate)?, self.algorithms.mapping.iter());
        let is_valid = schemes.any(|(scheme, algorithms)| {
            *scheme == signed.scheme && has_signed(&own, algorithms, message, signed.signature())
        });
        if is_valid { Ok(HandshakeSignatureValid::assertion()) } else { Err(CertificateError::BadSignature.into()) }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(&parsed(certificate)?), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
