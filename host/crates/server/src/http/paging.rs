//! `limit` and `after`, which every list takes.

use jiff::Timestamp;
use serde::Deserialize;

use crate::error::{ApiError, ApiResult};
use crate::protocol::Page;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

#[derive(Deserialize)]
pub(super) struct Paging {
    limit: Option<usize>,
    pub after: Option<String>,
}

impl Paging {
    /// `read` returns up to the given number of items. Asking for one extra reveals a next page.
    pub(super) fn page<T>(
        &self,
        read: impl FnOnce(usize) -> ApiResult<Vec<T>>,
        key: impl Fn(&T) -> String,
    ) -> ApiResult<Page<T>> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(ApiError::invalid(format!(
                "limit must be from 1 to {MAX_LIMIT}"
            )));
        }
        let mut items = read(limit + 1)?;
        let has_more = items.len() > limit;
        items.truncate(limit);
        Ok(Page {
            next: items.last().filter(|_| has_more).map(key),
            items,
        })
    }

    /// `all` must be sorted by `key`.
    pub(super) fn of_sorted<T>(
        &self,
        all: impl IntoIterator<Item = T>,
        key: impl Fn(&T) -> String,
    ) -> ApiResult<Page<T>> {
        let rest = all
            .into_iter()
            .skip_while(|item| self.after.as_ref().is_some_and(|after| key(item) <= *after));
        self.page(|most| Ok(rest.take(most).collect()), &key)
    }
}

pub(super) fn time(name: &str, text: Option<&str>) -> ApiResult<Option<i64>> {
    let parsed = text.map(str::parse::<Timestamp>).transpose();
    let expected = |_| {
        ApiError::invalid(format!(
            "{name} must be a time such as 2026-03-01T00:00:00Z"
        ))
    };
    Ok(parsed.map_err(expected)?.map(|time| time.as_millisecond()))
}
