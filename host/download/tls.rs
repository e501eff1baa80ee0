//! Which servers' certificates are believed.

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, ClientBuilder};

use crate::settings::Settings;

/// The system's roots, and what the operator adds to them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trust {
    verify: bool,
    extra_pem: Vec<u8>,
}

impl Trust {
    pub fn new(settings: &Settings) -> Result<Self> {
        let read = |path| {
            let pem = std::fs::read(path)?;
            let pem = encoding_rs::UTF_8.decode(&pem).0.into_owned().into_bytes();
            ensure!(
                Certificate::from_pem_bundle(&pem).is_ok_and(|all| !all.is_empty()),
                "it holds no certificate in PEM form"
            );
            Ok(pem)
        };
        let extra_pem = settings
            .download_ca_file
            .as_ref()
            .map(|path| read(path).with_context(|| format!("DOWNLOAD_CA_FILE {}", path.display())));
        Ok(Self {
            verify: settings.download_verify_certificates,
            extra_pem: extra_pem.transpose()?.unwrap_or_default(),
        })
    }

    pub(super) fn apply(&self, builder: ClientBuilder) -> reqwest::Result<ClientBuilder> {
        Ok(builder
            .tls_danger_accept_invalid_certs(!self.verify)
            .tls_certs_merge(Certificate::from_pem_bundle(&self.extra_pem)?))
    }
}
