//! A bucket's connection, which moves to the bucket's own region once the server names that.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use mrhost_core::threads::lock;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::{ClientOptions, ObjectStore};

use super::error::element;

/// The library's client for one bucket, of any cloud.
pub(crate) trait Connection: ObjectStore + MultipartStore + PaginatedListStore {}

impl<T: ObjectStore + MultipartStore + PaginatedListStore> Connection for T {}

/// Makes a connection. It is given a region once the server has named one.
pub(crate) type Connect =
    Box<dyn Fn(Connector, Option<&str>) -> object_store::Result<Arc<dyn Connection>> + Send + Sync>;

pub(super) struct Bucket {
    connect: Connect,
    /// This holds the region that the server has named, if any, and a connection to it.
    connection: Mutex<(Option<String>, Arc<dyn Connection>)>,
    hint: Arc<Mutex<Hint>>,
}

/// What refused requests have said about the region.
#[derive(Clone, Debug, Default, PartialEq)]
enum Hint {
    #[default]
    None,
    /// A HEAD was refused, and its answer has no body to say why.
    MayBeWrong,
    Region(String),
}

impl Bucket {
    pub(super) fn new(connect: Connect) -> object_store::Result<Self> {
        let hint = Arc::default();
        let store = connect(Connector(Arc::clone(&hint)), None)?;
        Ok(Self {
            connect,
            connection: Mutex::new((None, store)),
            hint,
        })
    }

    pub(super) fn store(&self) -> Arc<dyn Connection> {
        Arc::clone(&lock(&self.connection).1)
    }

    pub(super) async fn call<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        call: impl Fn(Arc<dyn Connection>) -> F,
    ) -> object_store::Result<T> {
        let store = self.store();
        let error = match call(Arc::clone(&store)).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let may_be_wrong = *lock(&self.hint) == Hint::MayBeWrong;
        if may_be_wrong {
            let one = PaginatedListOptions {
                max_keys: Some(1),
                ..Default::default()
            };
            let _ = store.list_paginated(None, one).await;
        }
        let moved = self.follow_hint()?;
        if Arc::ptr_eq(&moved, &store) {
            return Err(error);
        }
        call(moved).await
    }

    fn follow_hint(&self) -> object_store::Result<Arc<dyn Connection>> {
        let mut connection = lock(&self.connection);
        if let Hint::Region(region) = lock(&self.hint).clone()
            && connection.0.as_ref() != Some(&region)
        {
            let store = (self.connect)(Connector(Arc::clone(&self.hint)), Some(&region))?;
            *connection = (Some(region), store);
        }
        Ok(Arc::clone(&connection.1))
    }
}

/// Marks an answer to a listing that does not end it.
#[derive(Clone)]
pub(super) struct Truncated;

/// Makes clients that watch the answers, because the library drops the header that names the
/// region, and a listing's `IsTruncated`.
#[derive(Debug)]
pub(crate) struct Connector(Arc<Mutex<Hint>>);

#[derive(Debug)]
struct Watcher(HttpClient, Arc<Mutex<Hint>>);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Watcher(client, Arc::clone(&self.0))))
    }
}

async fn mark_if_truncated(response: HttpResponse) -> Result<HttpResponse, HttpError> {
    let (mut head, body) = response.into_parts();
    let body = body.bytes().await?;
    let text = String::from_utf8_lossy(&body);
    let flag = element(&text, "IsTruncated").unwrap_or_default().trim();
    // The library would take any other document, such as a proxy's error, for an empty last page.
    let is_listing = text.contains("ListBucketResult") || text.contains("EnumerationResults");
    if flag.eq_ignore_ascii_case("true") || !is_listing {
        head.extensions.insert(Truncated);
    }
    Ok(HttpResponse::from_parts(head, body.into()))
}

#[async_trait]
impl HttpService for Watcher {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let is_listing = query.any(|parameter| matches!(parameter, "list-type=2" | "comp=list"));
        let response = self.0.execute(request).await?;
        if is_listing && response.status().is_success() {
            return mark_if_truncated(response).await;
        }
        if !matches!(response.status().as_u16(), 301 | 307 | 400) {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = body.bytes().await?;
        let text = String::from_utf8_lossy(&body);
        let header = head.headers.get("x-amz-bucket-region");
        let named =
            (header.and_then(|value| value.to_str().ok())).or_else(|| element(&text, "Region"));
        // The region becomes part of a host name.
        let is_plain = |name: &&str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        match (named.filter(is_plain), &mut *lock(&self.1)) {
            (Some(region), hint) => *hint = Hint::Region(region.into()),
            (None, hint @ Hint::None) if body.is_empty() => *hint = Hint::MayBeWrong,
            _ => {}
        }
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}
