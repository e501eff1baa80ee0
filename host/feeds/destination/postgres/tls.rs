//! `sslmode` and the certificate files, as libpq has them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::address::Parameters;
use super::defaults::at_home;
use super::verifier::{PostgresVerifier, Roots};
use crate::context::Log;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

fn read_all<T: PemObject>(path: &Path) -> Result<Vec<T>> {
    let all = T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!all.is_empty(), "{} does not hold what it should, unencrypted and in PEM form", path.display());
    Ok(all)
}

fn roots(path: &Path, revoked: Option<&Path>, provider: &Arc<CryptoProvider>) -> Result<Roots> {
    let certificates: Vec<CertificateDer<'_>> = read_all(path)?;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates.iter().cloned());
    let lists = revoked.map(read_all).transpose()?.unwrap_or_default();
    let chains = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).with_crls(lists).build();
    let chains = chains.with_context(|| format!("cannot use {}", path.display()))?;
    Ok(Roots { chains, direct: if revoked.is_some() { Vec::new() } else { certificates } })
}

/// Takes the parameters of TLS out of `parameters`.
pub fn configure(parameters: &mut Parameters, log: &Log) -> Result<(SslMode, ClientConfig)> {
    let is_system = parameters.get("sslrootcert").is_some_and(|name| name == "system");
    let mode = match parameters.remove("sslmode").as_deref() {
        Some("verify-full") => SslMode::VerifyFull,
        None if is_system => SslMode::VerifyFull,
        Some(_) if is_system => bail!("sslrootcert=system needs sslmode=verify-full"),
        Some("disable") => SslMode::Disable,
        Some("allow") => SslMode::Allow,
        Some("prefer") | None => SslMode::Prefer,
        Some("require") => SslMode::Require,
        Some("verify-ca") => SslMode::VerifyCa,
        Some(_) => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    };
    let [least, most] = ["ssl_min_protocol_version", "ssl_max_protocol_version"]
        .map(|name| parameters.remove(name).map(|version| version.to_ascii_lowercase()));
    let is_allowed = |name| least.as_deref() <= Some(name) && most.as_deref().is_none_or(|most| name <= most);
    let versions = [("tlsv1.2", &rustls::version::TLS12), ("tlsv1.3", &rustls::version::TLS13)];
    let versions: Vec<_> =
        versions.into_iter().filter(|(name, _)| is_allowed(name)).map(|(_, version)| version).collect();
    let sends_name = parameters.remove("sslsni").as_deref() != Some("0");
    let must_verify = matches!(mode, SslMode::VerifyCa | SslMode::VerifyFull);
    let mut file = |name, default| {
        let named = parameters.remove(name).filter(|_| !(is_system && name == "sslrootcert")).map(PathBuf::from);
        if let Some(missing) = named.as_ref().filter(|path| !path.exists()) {
            ensure!(!(must_verify && name == "sslrootcert"), "its sslrootcert, {}, does not exist", missing.display());
            log.warn(format_args!("{name} is not used, since {} does not exist", missing.display()));
        }
        let path = named.unwrap_or_else(|| at_home(".postgresql").join(default));
        Ok(Some(path).filter(|path| path.exists() && mode != SslMode::Disable))
    };
    let (root, revoked) = (file("sslrootcert", "root.crt")?.filter(|_| !is_system), file("sslcrl", "root.crl")?);
    let (certificate, key) = (file("sslcert", "postgresql.crt")?, file("sslkey", "postgresql.key")?);

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions)?;
    let builder = match (root, mode) {
        (None, SslMode::VerifyFull) => builder.with_platform_verifier()?,
        (None, SslMode::VerifyCa) => bail!("sslmode=verify-ca needs sslrootcert, or ~/.postgresql/root.crt"),
        (root, _) => builder.dangerous().with_custom_certificate_verifier(Arc::new(PostgresVerifier {
            roots: root.map(|path| roots(&path, revoked.as_deref(), &provider)).transpose()?,
            checks_name: mode == SslMode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        })),
    };
    let mut config = match certificate {
        None => builder.with_no_client_auth(),
        Some(certificate) => {
            let key: PrivateKeyDer<'_> = read_all(&key.context("its sslcert has no sslkey")?)?.remove(0);
            let own = CertifiedKey::new(read_all(&certificate)?, provider.key_provider.load_private_key(key)?);
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own)))
        }
    };
    (config.enable_sni, config.alpn_protocols) = (sends_name, vec![b"postgresql".into()]);
    Ok((mode, config))
}
