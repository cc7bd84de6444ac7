//! The server's certificate, which follows its files as they are renewed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

const LOOK_PERIOD: Duration = Duration::from_secs(1);

/// A certificate and its key. When their files change, new connections get the new ones.
#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    paths: [PathBuf; 2],
    /// What the files held at the last look, sound or not. Times of change would miss a link that
    /// has been pointed elsewhere, or a file restored with its date.
    contents: [Vec<u8>; 2],
    looked_at: Instant,
}

/// A certificate or key that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use `{}` as {role}: {cause}", path.display())]
pub struct TlsError {
    path: PathBuf,
    role: &'static str,
    cause: String,
}

const CHAIN: usize = 0;
const KEY: usize = 1;

fn fault(paths: &[PathBuf; 2], file: usize, cause: impl ToString) -> TlsError {
    let role = ["a TLS certificate", "the certificate's key"][file];
    TlsError { path: paths[file].clone(), role, cause: cause.to_string() }
}

impl Tls {
    /// Reads a certificate chain and its private key.
    pub fn from_pem_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Tls, TlsError> {
        let paths = [chain.as_ref().into(), key.as_ref().into()];
        let read =
            |file: usize| std::fs::read(&paths[file]).map_err(|error| fault(&paths, file, error));
        let contents = [read(CHAIN)?, read(KEY)?];
        Ok(Tls {
            acceptor: acceptor(&paths, &contents)?,
            paths,
            contents,
            looked_at: Instant::now(),
        })
    }

    /// The acceptor for a new connection. A pair that is half written leaves the last in use.
    pub(super) fn current(&mut self) -> TlsAcceptor {
        if self.looked_at.elapsed() >= LOOK_PERIOD {
            self.looked_at = Instant::now();
            let contents =
                self.paths.each_ref().map(|path| std::fs::read(path).unwrap_or_default());
            if contents != self.contents {
                match acceptor(&self.paths, &contents) {
                    Ok(acceptor) => {
                        tracing::info!("using a new TLS certificate");
                        self.acceptor = acceptor;
                    }
                    Err(error) => {
                        tracing::warn!(%error, "keeping the TLS certificate that is in use")
                    }
                }
                self.contents = contents;
            }
        }
        self.acceptor.clone()
    }
}

fn acceptor(paths: &[PathBuf; 2], contents: &[Vec<u8>; 2]) -> Result<TlsAcceptor, TlsError> {
    let certificates =
        CertificateDer::pem_slice_iter(&contents[CHAIN]).collect::<Result<Vec<_>, _>>();
    let certificates = certificates.map_err(|error| fault(paths, CHAIN, error))?;
    if certificates.is_empty() {
        return Err(fault(paths, CHAIN, "it has no PEM certificate"));
    }
    let private =
        PrivateKeyDer::from_pem_slice(&contents[KEY]).map_err(|error| fault(paths, KEY, error))?;
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange, but builds anywhere in seconds"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, private))
        .map_err(|error| fault(paths, KEY, error))?;
    Ok(Arc::new(config).into())
}
