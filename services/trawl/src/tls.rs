//! The TLS flags, which servers and commands share.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use rustls::CertificateError::{BadSignature, UnknownIssuer};
use trawl_runtime::{Tls, TlsFiles};

use crate::exit::Usage;

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
pub struct TlsArgs {
    /// This process's PEM certificate chain: to serve with, and to show to servers that ask
    #[arg(long, global = true, env = "TRAWL_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, global = true, env = "TRAWL_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The PEM authorities that verify Trawl's servers, etcd and clients [default: the system's]
    #[arg(long, global = true, env = "TRAWL_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

impl TlsArgs {
    pub fn has_certificate(&self) -> bool {
        self.tls_cert.is_some()
    }

    /// The scheme of a server that is named without one.
    pub fn scheme(&self) -> &'static str {
        if self.has_certificate() || self.tls_ca.is_some() { "https" } else { "http" }
    }

    /// Reads and checks the files.
    pub fn load(&self, client_auth: bool) -> Result<Tls, Usage> {
        if self.tls_cert.is_some() != self.tls_key.is_some() {
            return Err(Usage("give both --tls-cert and --tls-key".into()));
        }
        if client_auth && (self.tls_cert.is_none() || self.tls_ca.is_none()) {
            return Err(Usage("--tls-client-auth needs --tls-cert, --tls-key and --tls-ca".into()));
        }
        let identity = self.tls_cert.clone().zip(self.tls_key.clone());
        Tls::new(TlsFiles { identity, authorities: self.tls_ca.clone(), client_auth })
            .map_err(|error| Usage(error.to_string()))
    }
}

/// What to try after a call over TLS has failed with `error`.
pub fn advice(error: &(dyn Error + 'static)) -> Option<&'static str> {
    let mut causes = anyhow::Chain::new(error);
    // In TLS 1.3 a client hears of a refusal only after its side of the handshake, often as a mere closed connection.
    if !causes.clone().any(|cause| cause.is::<tonic::ConnectError>()) {
        return Some("If the server asks for a client certificate, give --tls-cert and --tls-key from its authority");
    }
    match causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())? {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            Some("Give --tls-ca the authority that signed the server's certificate")
        }
        rustls::Error::InvalidMessage(_) => Some("If the server has no TLS, use http://"),
        _ => None,
    }
}
