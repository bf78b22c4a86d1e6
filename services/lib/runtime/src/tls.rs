//! TLS from PEM files. They are read again for each new connection, so a renewed certificate needs no restart.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use http::Uri;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_util::either::Either;
use tonic::transport::Endpoint;
use tower::{BoxError, service_fn};

/// Where the PEM files are.
#[derive(Clone, Debug, Default)]
pub struct TlsFiles {
    /// This process's certificate chain, and its private key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// The authorities to trust, in place of the system's.
    pub authorities: Option<PathBuf>,
    /// Whether clients need a certificate from `authorities`.
    pub client_auth: bool,
}

/// Both ends of a process's connections. Cheap to clone. The default trusts the system's authorities.
#[derive(Clone, Default)]
pub struct Tls(Arc<Shared>);

#[derive(Default)]
struct Shared {
    files: TlsFiles,
    client: Mutex<Option<Loaded<ClientConfig>>>,
    server: Mutex<Option<Loaded<ServerConfig>>>,
}

/// The last configuration that was sound, and the files as they were last seen.
struct Loaded<T> {
    config: Arc<T>,
    seen: Vec<Option<Vec<u8>>>,
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

impl TlsFiles {
    fn identity(&self) -> Result<Option<Identity>, BoxError> {
        let Some((chain, key)) = &self.identity else { return Ok(None) };
        // The parser's own error may quote a line of the key.
        let read = PrivateKeyDer::from_pem_slice(&read(key)?);
        let key = read.map_err(|_| format!("{} holds no PEM private key without a passphrase", key.display()))?;
        Ok(Some((certificates(chain)?, key)))
    }

    fn roots(&self) -> Result<Option<RootCertStore>, BoxError> {
        let Some(path) = &self.authorities else { return Ok(None) };
        let mut roots = RootCertStore::empty();
        for certificate in certificates(path)? {
            roots.add(certificate).map_err(|error| format!("{}: {error}", path.display()))?;
        }
        Ok(Some(roots))
    }

    fn client(&self) -> Result<ClientConfig, BoxError> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = match self.roots()? {
            Some(roots) => builder.with_root_certificates(roots),
            None => builder.with_platform_verifier()?,
        };
        let mut config = match self.identity()? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(unfit)?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".into()];
        Ok(config)
    }

    fn server(&self) -> Result<ServerConfig, BoxError> {
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = match (self.roots()?, self.client_auth) {
            (Some(roots), true) => builder.with_client_cert_verifier(
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?,
            ),
            (None, true) => return Err("no authority is given to verify clients with".into()),
            (_, false) => builder.with_no_client_auth(),
        };
        let (chain, key) = self.identity()?.ok_or("no certificate is given")?;
        let mut config = builder.with_single_cert(chain, key).map_err(unfit)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }

    /// What `build` makes of the files. While they are unsound, as in the middle of a renewal, the last one stands.
    fn current<T>(
        &self,
        cache: &Mutex<Option<Loaded<T>>>,
        build: fn(&Self) -> Result<T, BoxError>,
    ) -> Result<Arc<T>, BoxError> {
        let paths = self.identity.iter().flat_map(|(chain, key)| [chain, key]).chain(&self.authorities);
        let seen: Vec<_> = paths.map(|path| std::fs::read(path).ok()).collect();
        let mut cache = cache.lock();
        let Some(loaded) = cache.as_mut() else {
            return Ok(cache.insert(Loaded { config: build(self)?.into(), seen }).config.clone());
        };
        if loaded.seen != seen {
            loaded.seen = seen;
            match build(self) {
                Ok(config) => loaded.config = config.into(),
                Err(error) => tracing::warn!("keeping the last TLS certificates: {error}"),
            }
        }
        Ok(loaded.config.clone())
    }
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

fn unfit(error: rustls::Error) -> String {
    format!("the TLS certificate and key cannot be used together: {error}")
}

fn read(path: &PathBuf) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn certificates(path: &PathBuf) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|all| !all.is_empty()).ok_or_else(|| format!("{} holds no PEM certificate", path.display()))
}

impl Tls {
    /// Fails if one of the files cannot be used.
    pub fn new(files: TlsFiles) -> Result<Self, BoxError> {
        files.roots()?;
        let tls = Self(Arc::new(Shared { files, ..Shared::default() }));
        tls.acceptor()?;
        Ok(tls)
    }

    /// For one incoming connection. `None` without a certificate.
    pub fn acceptor(&self) -> Result<Option<TlsAcceptor>, BoxError> {
        let Shared { files, server, .. } = &*self.0;
        files.identity.as_ref().map(|_| files.current(server, TlsFiles::server).map(TlsAcceptor::from)).transpose()
    }

    /// For one outgoing connection. It offers HTTP/2 alone.
    pub fn client_config(&self) -> Result<Arc<ClientConfig>, BoxError> {
        self.0.files.current(&self.0.client, TlsFiles::client)
    }

    /// A channel that connects on first use and again after a loss, with TLS if the URL is `https`.
    pub fn connect(&self, endpoint: &Endpoint) -> tonic::transport::Channel {
        let tls = self.clone();
        endpoint.connect_with_connector_lazy(service_fn(move |uri| tls.clone().dial(uri)))
    }

    async fn dial(
        self,
        uri: Uri,
    ) -> io::Result<TokioIo<Either<TcpStream, tokio_rustls::client::TlsStream<TcpStream>>>> {
        let is_secure = uri.scheme_str() == Some("https");
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let socket = TcpStream::connect((host, uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 }))).await?;
        socket.set_nodelay(true)?;
        if !is_secure {
            return Ok(TokioIo::new(Either::Left(socket)));
        }
        let config = self.client_config().map_err(io::Error::other)?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(TokioIo::new(Either::Right(TlsConnector::from(config).connect(name, socket).await?)))
    }
}
