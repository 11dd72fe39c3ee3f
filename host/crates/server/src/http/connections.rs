//! Accepts connections, and keeps those that say nothing from crowding out the rest.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::access::Traffic;
use super::{App, router};
use crate::Shared;
use crate::config::Tls;

/// This bounds a handshake, the reading of a request's head, and the wait between two requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// This many connections may be serving no tenant. Past that, the one idle longest is closed.
const MAX_IDLE: usize = 1024;
/// After the last job, clients get this long to fetch its result.
const LAST_REQUESTS: Duration = Duration::from_secs(20);

#[derive(Default)]
struct Idle {
    /// Each of these closes one idle connection. The oldest comes first.
    closers: Mutex<BTreeMap<u64, Arc<Notify>>>,
    next: AtomicU64,
    most: usize,
}

pub(super) struct Connection {
    idle: Arc<Idle>,
    closer: Arc<Notify>,
    /// This is the connection's key among the idle ones.
    place: AtomicU64,
}

impl Connection {
    pub(super) fn set_idle(&self, is_idle: bool) {
        let closers = &mut *lock(&self.idle.closers);
        closers.remove(&self.place.load(Relaxed));
        if is_idle {
            self.place
                .store(self.idle.next.fetch_add(1, Relaxed), Relaxed);
            closers.insert(self.place.load(Relaxed), Arc::clone(&self.closer));
        }
        if closers.len() > self.idle.most
            && let Some((_, oldest)) = closers.pop_first()
        {
            oldest.notify_one();
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.set_idle(false);
    }
}

pub(crate) fn tls_acceptor(tls: &Tls) -> Result<TlsAcceptor> {
    let unusable = |path: &std::path::Path, why: &dyn std::fmt::Display| {
        Error::usage(format!("cannot use {} for TLS: {why}", path.display()))
    };
    let chain = CertificateDer::pem_file_iter(&tls.certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|why| unusable(&tls.certificate, &why))?;
    let key = PrivateKeyDer::from_pem_file(&tls.key).map_err(|why| unusable(&tls.key, &why))?;
    #[allow(deprecated, reason = "the other provider adds minutes to every build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    Ok(Arc::new(config.map_err(|why| unusable(&tls.certificate, &why))?).into())
}

/// Serves until `drained` has returned and the last requests are answered.
pub(crate) fn serve(
    shared: Arc<Shared>,
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    drained: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let app = App {
        traffic: Arc::new(Traffic::default()),
        shared,
    };
    listener.set_nonblocking(true)?;
    // The standard library's backlog is too short for a few hundred clients that come back at once.
    rustix::net::listen(&listener, 4096)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        tokio::spawn(accept(TcpListener::from_std(listener)?, tls, router(&app)));
        tokio::task::spawn_blocking(drained).await?;
        let began = Instant::now();
        sleep(Duration::from_millis(100)).await;
        while !app.traffic.is_quiet() && began.elapsed() < LAST_REQUESTS {
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let idle = Arc::new(Idle {
        next: 1.into(),
        most: files.map_or(MAX_IDLE, |limit| MAX_IDLE.min(limit as usize / 4)),
        ..Idle::default()
    });
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process may be out of file descriptors until some connection ends.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        // Keepalive detects a client that has vanished in the middle of a download.
        let _ = rustix::net::sockopt::set_socket_keepalive(&stream, true);
        let connection = Arc::new(Connection {
            idle: Arc::clone(&idle),
            closer: Arc::default(),
            place: 0.into(),
        });
        connection.set_idle(true);
        let (tls, router) = (tls.clone(), router.clone());
        tokio::spawn(async move {
            let closer = Arc::clone(&connection.closer);
            let talk = async {
                match tls {
                    None => answer(stream, router, connection).await,
                    Some(tls) => {
                        if let Ok(Ok(stream)) = timeout(HEAD_TIMEOUT, tls.accept(stream)).await {
                            answer(stream, router, connection).await;
                        }
                    }
                }
            };
            tokio::select! { () = talk => {}, () = closer.notified() => {} }
        });
    }
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    connection: Arc<Connection>,
) {
    let router = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(|mut request: hyper::Request<_>| {
        request.extensions_mut().insert(Arc::clone(&connection));
        hyper::service::Service::call(&router, request)
    });
    // A client that breaks off is no fault of the server's.
    let _ = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
