//! How to connect with TLS.

use std::fmt;

use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::{Error, Result};

/// How to connect with TLS. By default it trusts the system's roots.
#[derive(Clone, Default)]
pub struct Tls {
    ca: Option<Vec<u8>>,
    identity: Option<(Vec<u8>, Vec<u8>)>,
    server_name: Option<String>,
}

impl Tls {
    /// Trusts the system's roots, and shows no certificate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts these roots, in PEM, instead of the system's.
    pub fn ca(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.ca = Some(pem.into());
        self
    }

    /// This client's certificate chain and private key, in PEM, for mutual TLS.
    pub fn identity(mut self, cert: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        self.identity = Some((cert.into(), key.into()));
        self
    }

    /// The name in the server's certificate, when the address has another.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    pub(crate) fn config(&self, host: &str) -> Result<ClientTlsConfig> {
        let name = self.server_name.as_deref().unwrap_or(host.trim_matches(['[', ']']));
        let config = ClientTlsConfig::new().domain_name(name);
        let config = match &self.ca {
            Some(ca) => config.ca_certificate(Certificate::from_pem(pem("tls.ca", ca)?)),
            None => config.with_native_roots(),
        };
        let Some((cert, key)) = &self.identity else {
            return Ok(config);
        };
        Ok(config.identity(Identity::from_pem(pem("tls.cert", cert)?, pem("tls.key", key)?)))
    }
}

fn pem<'a>(field: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
    if String::from_utf8_lossy(bytes).contains("-----BEGIN ") {
        return Ok(bytes);
    }
    Err(Error::invalid(field, "must be in PEM format: a file's content, not its path"))
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("server_name", &self.server_name).finish_non_exhaustive()
    }
}
