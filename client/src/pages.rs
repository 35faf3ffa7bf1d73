//! Lists of any length, fetched a page at a time.

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::Error;

/// The items of a list. It holds one page at a time, and ends after an error.
pub type Listing<T> = BoxStream<'static, Result<T, Error>>;

/// `fetch` takes a page's token, and gives its items and the next token, which is empty at the end.
pub(crate) fn listing<T, F>(
    first_token: String,
    fetch: impl Fn(String) -> F + Send + 'static,
) -> Listing<T>
where
    T: Send + 'static,
    F: Future<Output = Result<(Vec<T>, String), Error>> + Send + 'static,
{
    stream::try_unfold(Some(first_token), move |token| {
        let page = token.map(&fetch);
        async move {
            let Some(page) = page else { return Ok(None) };
            let (items, next) = page.await?;
            Ok(Some((stream::iter(items).map(Ok), (!next.is_empty()).then_some(next))))
        }
    })
    .try_flatten()
    .boxed()
}
