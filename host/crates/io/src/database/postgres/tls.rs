//! libpq's `sslmode` and its other TLS parameters, on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::error::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    SupportedProtocolVersion, version,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Parameters, in_home, invalid};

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
    pub(super) mode: Mode,
    /// This is the path of a file, or the word `system`.
    root: Option<String>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

impl Tls {
    pub(super) fn new(parameters: &Parameters) -> Result<Self> {
        let root = parameters.get("sslrootcert");
        let mode = match (parameters.choice("sslmode", &MODES)?, root) {
            (None | Some(Mode::VerifyFull), Some("system")) => Mode::VerifyFull,
            // Anyone can get a certificate from those roots, for some name.
            (_, Some("system")) => {
                return Err(invalid("sslmode", "sslrootcert=system needs verify-full"));
            }
            (mode, _) => mode.unwrap_or(Mode::Prefer),
        };
        let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
        let lowest = parameters.choice("ssl_min_protocol_version", &minors)?;
        let highest = parameters.choice("ssl_max_protocol_version", &minors[2..])?;
        let allowed = lowest.unwrap_or(2)..=highest.unwrap_or(3);
        let versions = [(2, &version::TLS12), (3, &version::TLS13)].into_iter();
        let versions = versions.filter(|(minor, _)| allowed.contains(minor));
        let file = |name, default| {
            (parameters.get(name).map(PathBuf::from)).or_else(|| default_file(default))
        };
        Ok(Self {
            mode,
            root: root.map(str::to_owned),
            certificate: file("sslcert", "postgresql.crt"),
            key: file("sslkey", "postgresql.key"),
            versions: versions.map(|(_, version)| version).collect(),
            sends_name: parameters.get("sslsni").is_none_or(|value| value == "1"),
        })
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
            checks_name: self.mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let unusable = |error| Error::usage(format!("cannot set up TLS for --db: {error}"));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, _) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = certificates(certificate, "sslcert")?;
                let key = PrivateKeyDer::from_pem_file(key).map_err(|e| unreadable("sslkey", e))?;
                builder
                    .with_client_auth_cert(chain, key)
                    .map_err(unusable)?
            }
            (Some(_), None) => return Err(Error::usage("the sslcert of --db needs an sslkey")),
        };
        config.enable_sni = self.sends_name;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// Returns the certificates that the server's chain must lead to. With `None`, any is accepted.
    fn trusted(&self) -> Result<Option<Vec<CertificateDer<'static>>>> {
        let file = match self.root.as_deref() {
            Some("system") => return Ok(Some(rustls_native_certs::load_native_certs().certs)),
            Some(file) => Some(PathBuf::from(file)),
            None => default_file("root.crt"),
        };
        match file {
            Some(_) if default_file("root.crl").is_some() => Err(Error::usage(
                "--db cannot check the revoked certificates in ~/.postgresql/root.crl",
            )),
            Some(file) => certificates(&file, "sslrootcert").map(Some),
            None if self.mode < Mode::VerifyCa => Ok(None),
            None => Err(Error::usage("the sslmode of --db needs a root certificate")
                .with_help("add sslrootcert=FILE to the URL, or sslrootcert=system")),
        }
    }
}

fn default_file(name: &str) -> Option<PathBuf> {
    Some(in_home(".postgresql")?.join(name)).filter(|file| file.exists())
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
