//! Listings, followed to their last page.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::http::Call;
use crate::limits::{MAX_EMPTY_PAGES, MAX_PAGES};
use crate::{Error, Result};

#[derive(Deserialize)]
struct Page<T> {
    #[serde(alias = "catalogs", alias = "schemas", alias = "tables")]
    entries: Option<Vec<T>>,
    next_page_token: Option<String>,
    /// An empty page is `{}`, so an error sent with a 200 would otherwise read as "no tables".
    #[serde(alias = "error_code")]
    error: Option<IgnoredAny>,
}

/// The entries of every page. A page is fetched when the one before it is used up.
pub(super) fn list<T: DeserializeOwned + Send + 'static>(
    call: Call,
) -> BoxStream<'static, Result<T>> {
    let pager = Pager {
        // Without `max_results`, Databricks uses an unpaged mode that it has deprecated.
        call: call.query("max_results", "0"),
        token: None,
        seen: HashSet::new(),
        hasher: RandomState::new(),
        empty_pages: 0,
    };
    let pages = stream::try_unfold(Some(pager), |pager| async move {
        let Some(mut pager) = pager else {
            return Ok::<_, Error>(None);
        };
        let entries = pager.next_page().await?;
        let entries = stream::iter(entries.into_iter().map(Ok));
        Ok(Some((entries, pager.token.is_some().then_some(pager))))
    });
    pages.try_flatten().boxed()
}

struct Pager {
    call: Call,
    token: Option<String>,
    /// Hashes of the tokens so far, since the tokens themselves may be long.
    seen: HashSet<u64>,
    hasher: RandomState,
    empty_pages: usize,
}

impl Pager {
    async fn next_page<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        let mut call = self.call.clone();
        if let Some(token) = &self.token {
            call = call.query("page_token", token);
        }
        let page: Page<T> = call.json().await?;
        if page.error.is_some() {
            return Err(call.unusable("it is an error, sent as if it were a page".to_owned()));
        }
        let entries = page.entries.unwrap_or_default();
        self.empty_pages = if entries.is_empty() { self.empty_pages + 1 } else { 0 };
        // An empty token, if sent back, would ask for the first page again.
        self.token = page.next_page_token.filter(|token| !token.is_empty());
        self.check_progress().map_err(|reason| call.unusable(reason))?;
        Ok(entries)
    }

    fn check_progress(&mut self) -> Result<(), String> {
        let Some(token) = &self.token else {
            return Ok(());
        };
        if !self.seen.insert(self.hasher.hash_one(token)) {
            Err("the listing repeats a page, and would never end".to_owned())
        } else if self.seen.len() >= MAX_PAGES {
            Err(format!("the listing has more than the limit of {MAX_PAGES} pages"))
        } else if self.empty_pages > MAX_EMPTY_PAGES {
            Err(format!(
                "the listing has more than the limit of {MAX_EMPTY_PAGES} empty pages in a row"
            ))
        } else {
            Ok(())
        }
    }
}
