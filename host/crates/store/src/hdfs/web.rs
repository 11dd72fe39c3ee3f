//! Uses WebHDFS for what the library cannot do: locate blocks, and write around a dead DataNode.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use hdfs_native::{Client, Credentials, HdfsError, Result, SerializedFormat, Token};
use hyper::body::{Body, Frame};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio::net::{self, TcpStream};
use tokio::sync::{OnceCell, mpsc};
use tokio::task::JoinHandle;
use tokio::time;

use super::error;
use super::settings::{ALLOW_HTTP, NameService, Settings};
use crate::{Block, Replica};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// A failover may be under way, so each NameNode is asked in several rounds.
const ROUND_PAUSES_MILLIS: [u64; 3] = [0, 500, 2000];
/// The NameNode chooses a DataNode at random, and may choose the dead one.
const MAX_DATANODE_CHOICES: usize = 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');

pub(super) struct WebHdfs {
    service: NameService,
    /// This is the index of the NameNode that last answered.
    active: AtomicUsize,
    client: Client,
    /// This is `None` under Kerberos.
    user: Option<String>,
    needs_https: bool,
    given_tokens: Vec<Token>,
    /// The flag says whether the token was issued for this job.
    token: OnceCell<(Token, bool)>,
    http: OnceCell<reqwest::Client>,
}

fn failure(why: impl Into<String>) -> HdfsError {
    io::Error::other(why.into()).into()
}

/// Describes a failed request without its URL, which may hold a token.
fn unanswered(error: reqwest::Error) -> HdfsError {
    let server = error.url().map(|url| format!(" at {}", url.authority()));
    let error: &dyn std::error::Error = &error.without_url();
    let deepest = std::iter::successors(Some(error), |error| error.source()).last();
    let (why, server) = (deepest.unwrap_or(error), server.unwrap_or_default());
    failure(format!("{why}{server}"))
}

async fn answer(request: RequestBuilder) -> Result<Value> {
    let response = request.send().await.map_err(unanswered)?;
    let status = response.status();
    let body = response.bytes().await.map_err(unanswered)?;
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let text = |name: &str| json["RemoteException"][name].as_str().map(str::to_owned);
    match text("javaClassName") {
        Some(class) => Err(HdfsError::RPCError(
            class,
            text("message").unwrap_or_default(),
        )),
        None if status.is_success() => Ok(json),
        None => Err(failure(format!("the server answered {status}"))),
    }
}

/// Encodes the token as Hadoop writes it in a URL.
fn encode(token: &Token) -> String {
    let mut credentials = Credentials::new();
    credentials.add_token("", token.clone());
    let file = credentials.to_bytes(SerializedFormat::Writable);
    // The magic, the format, a count and the alias precede the token, and a count follows it.
    URL_SAFE_NO_PAD.encode(&file[7..file.len() - 1])
}

impl WebHdfs {
    pub(super) fn new(service: NameService, settings: &Settings, client: &Client) -> Self {
        Self {
            service,
            active: AtomicUsize::new(0),
            client: client.clone(),
            user: (!settings.uses_kerberos()).then(|| settings.user()),
            needs_https: settings.needs_https(),
            given_tokens: settings.credentials.tokens().to_vec(),
            token: OnceCell::new(),
            http: OnceCell::new(),
        }
    }

    fn has_https(&self) -> bool {
        (self.service.web_addresses.iter()).any(|address| address.starts_with("https"))
    }

    /// Returns why WebHDFS must not be used, if so, and what would allow it.
    pub(super) fn objection(&self) -> Option<String> {
        (self.needs_https && !self.has_https()).then(|| {
            format!(
                "WebHDFS has only plain HTTP here, which would show this cluster's data and \
                 tokens; turn on HTTPS with dfs.http.policy, or accept that with {ALLOW_HTTP}=true"
            )
        })
    }

    /// Returns the delegation token that was issued for this job, if there is one.
    pub(super) fn own_token(&self) -> Option<Token> {
        let (token, is_own) = self.token.get()?;
        is_own.then(|| token.clone())
    }

    async fn find_token(&self) -> Result<(Token, bool)> {
        let mut services = vec![format!("ha-hdfs:{}", self.service.name)];
        for address in &self.service.rpc_addresses {
            let resolved = net::lookup_host(address).await.into_iter().flatten();
            services.extend(resolved.map(|address| address.to_string()));
            services.push(address.to_lowercase());
        }
        let fits = |token: &&Token| {
            token.kind() == "HDFS_DELEGATION_TOKEN"
                && services.iter().any(|name| name == token.service())
        };
        if let Some(token) = self.given_tokens.iter().find(fits) {
            return Ok((token.clone(), false));
        }
        let issued = self.client.get_delegation_tokens("").await?.pop();
        Ok((
            issued.ok_or_else(|| failure("the NameNode issued no delegation token"))?,
            true,
        ))
    }

    async fn http(&self) -> Result<&reqwest::Client> {
        let build = || async {
            // A program that embeds the library may have installed another provider already.
            #[allow(deprecated, reason = "the other provider adds minutes to every build")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let mut builder = reqwest::Client::builder()
                .no_proxy()
                .https_only(self.needs_https)
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT);
            if !self.has_https() {
                // The machine may have no certificates to load.
                builder = builder.tls_certs_only([]);
            }
            builder.build().map_err(unanswered)
        };
        self.http.get_or_try_init(build).await
    }

    /// Asks whichever NameNode is active.
    async fn ask(&self, method: Method, path: &str, query: &str) -> Result<Value> {
        let identity = match &self.user {
            Some(user) => format!("user.name={}", utf8_percent_encode(user, ESCAPED)),
            None => {
                let (token, _) = self.token.get_or_try_init(|| self.find_token()).await?;
                format!("delegation={}", encode(token))
            }
        };
        let path = utf8_percent_encode(path, ESCAPED).to_string();
        let (http, addresses) = (self.http().await?, &self.service.web_addresses);
        let mut last = failure("there is no NameNode");
        for pause in ROUND_PAUSES_MILLIS {
            time::sleep(Duration::from_millis(pause)).await;
            let first = self.active.load(Relaxed);
            for place in (first..addresses.len()).chain(0..first) {
                let url = format!("{}/webhdfs/v1{path}?{query}&{identity}", addresses[place]);
                match answer(http.request(method.clone(), url).timeout(ANSWER_TIMEOUT)).await {
                    Ok(json) => {
                        self.active.store(place, Relaxed);
                        return Ok(json);
                    }
                    Err(error) => match error::exception(&error) {
                        None | Some("StandbyException" | "RetriableException") => last = error,
                        // This is how a standby refuses a token.
                        Some("SecurityException") => last = error,
                        Some(_) => return Err(error),
                    },
                }
            }
        }
        Err(last)
    }

    pub(super) async fn blocks(&self, path: &str) -> Result<Vec<Block>> {
        // Hadoop's own client uses this operation, which older NameNodes have too.
        let json = self
            .ask(Method::GET, path, "op=GET_BLOCK_LOCATIONS")
            .await?;
        let replica = |node: &Value| {
            Some(Replica {
                host: node["hostName"].as_str()?.into(),
                rack: node["networkLocation"]
                    .as_str()
                    .unwrap_or("/default-rack")
                    .into(),
            })
        };
        let block = |block: &Value| {
            let nodes = block["locations"].as_array()?.iter();
            Some(Block {
                start: block["startOffset"].as_u64()?,
                replicas: nodes.map(replica).collect::<Option<_>>()?,
            })
        };
        let blocks = json["LocatedBlocks"]["locatedBlocks"].as_array();
        let blocks = blocks.and_then(|blocks| blocks.iter().map(block).collect());
        blocks.ok_or_else(|| failure("the answer has no list of blocks"))
    }

    /// Starts to append to a closed file, through a DataNode that can be reached.
    pub(super) async fn append(&self, path: &str) -> Result<Upload> {
        for _ in 0..MAX_DATANODE_CHOICES {
            let json = self
                .ask(Method::POST, path, "op=APPEND&noredirect=true")
                .await?;
            let url = json["Location"]
                .as_str()
                .and_then(|location| url::Url::parse(location).ok());
            let url = url.ok_or_else(|| failure("the answer names no DataNode"))?;
            let (host, port) = (url.host_str(), url.port_or_known_default());
            let node = format!("{}:{}", host.unwrap_or_default(), port.unwrap_or_default());
            if let Ok(Ok(_)) = time::timeout(CONNECT_TIMEOUT, TcpStream::connect(node)).await {
                let (sender, chunks) = mpsc::channel(2);
                let request = self.http().await?.post(url);
                let request = request.body(reqwest::Body::wrap(Chunks(chunks)));
                return Ok(Upload {
                    sender: Some(sender),
                    answer: tokio::spawn(answer(request)),
                });
            }
        }
        Err(failure("no DataNode can be reached"))
    }
}

/// One request, whose body is sent as it is written. After a failure it must not be used.
pub(super) struct Upload {
    sender: Option<mpsc::Sender<Bytes>>,
    answer: JoinHandle<Result<Value>>,
}

impl Upload {
    pub(super) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        if let Some(sender) = &self.sender
            && sender.send(bytes).await.is_ok()
        {
            return Ok(());
        }
        self.close().await?;
        Err(failure("the DataNode ended the upload early"))
    }

    pub(super) async fn close(&mut self) -> Result<()> {
        self.sender = None;
        match (&mut self.answer).await.map_err(io::Error::from)? {
            // This is how the DataNode's HDFS client reports that it has lost another DataNode.
            Err(HdfsError::RPCError(class, why)) if class == "java.io.IOException" => {
                Err(failure(why))
            }
            answer => answer.map(drop),
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.answer.abort();
    }
}

struct Chunks(mpsc::Receiver<Bytes>);

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<std::result::Result<Frame<Bytes>, Infallible>>> {
        let chunk = self.0.poll_recv(context);
        chunk.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }
}
