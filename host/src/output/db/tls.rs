//! libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, on rustls.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::support::error::{Error, Result};
use crate::support::flag;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

pub(super) struct Tls {
    mode: Option<String>,
    /// A file, or `system`.
    root: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Tls {
    pub(super) fn from_environment() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            mode: variable("PGSSLMODE"),
            root: variable("PGSSLROOTCERT"),
            certificate: variable("PGSSLCERT"),
            key: variable("PGSSLKEY"),
        }
    }

    /// Takes a parameter of the URL, if it is one of these.
    pub(super) fn set(&mut self, name: &str, value: &str) -> bool {
        let field = match name {
            "sslmode" => &mut self.mode,
            "sslrootcert" => &mut self.root,
            "sslcert" => &mut self.certificate,
            "sslkey" => &mut self.key,
            _ => return false,
        };
        *field = Some(value.to_owned());
        true
    }

    pub(super) fn mode(&self) -> Result<Mode> {
        let is_system = self.root.as_deref() == Some("system");
        let default = if is_system { "verify-full" } else { "prefer" };
        match flag::one_of(self.mode.as_deref().unwrap_or(default), &MODES) {
            Err(expected) => Err(Error::usage(format!("for sslmode in --db, {expected}"))),
            // Anyone can get a certificate from those roots, for some name.
            Ok(mode) if is_system && mode != Mode::VerifyFull => Err(Error::usage(
                "sslrootcert=system in --db needs sslmode=verify-full",
            )),
            Ok(mode) => Ok(mode),
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "the other provider adds minutes to every build")]
        let provider = Arc::new(crypto::ring::default_provider());
        let trusted = self.trusted()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().flatten().cloned());
        let verifier = Verifier {
            trusted,
            roots,
            checks_name: self.mode()? == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let unusable = |error| Error::usage(format!("cannot set up TLS for --db: {error}"));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = certificates(certificate.as_ref(), "sslcert")?;
                let key = PrivateKeyDer::from_pem_file(key).map_err(|e| unreadable("sslkey", e))?;
                builder
                    .with_client_auth_cert(chain, key)
                    .map_err(unusable)?
            }
            _ => return Err(Error::usage("sslcert and sslkey in --db go together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// The certificates that the server's must lead to. With `None`, any is accepted.
    fn trusted(&self) -> Result<Option<Vec<CertificateDer<'static>>>> {
        let default = env::home_dir().map(|home| home.join(".postgresql/root.crt"));
        let file = match self.root.as_deref() {
            Some("system") => return Ok(Some(rustls_native_certs::load_native_certs().certs)),
            Some(file) => Some(PathBuf::from(file)),
            None => default.filter(|file| file.exists()),
        };
        match file {
            Some(file) => certificates(&file, "sslrootcert").map(Some),
            None if self.mode()? < Mode::VerifyCa => Ok(None),
            None => Err(Error::usage("the sslmode of --db needs a root certificate")
                .with_help("add sslrootcert=FILE to the URL, or sslrootcert=system")),
        }
    }
}

fn certificates(file: &Path, parameter: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match all {
        Ok(all) if all.is_empty() => Err(unreadable(parameter, "it holds no PEM certificate")),
        all => all.map_err(|error| unreadable(parameter, error)),
    }
}

fn unreadable(parameter: &str, cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("cannot read the {parameter} of --db: {cause}"))
}

#[derive(Debug)]
struct Verifier {
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(server)?;
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            ) {
                // rustls refuses an authority's certificate as a server's, after checking its
                // dates. libpq accepts one that is itself trusted, as self-signed ones often are.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                    if trusted.contains(server) => {}
                outcome => outcome?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
