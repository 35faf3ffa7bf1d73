//! Lists. Each partition gives a page from the same token, and those are merged into one.

use fermata_engine::{Engine, Page, Paging, Rejection};
use prost::Message;

use crate::cluster::Leader;
use crate::peer;
use crate::refusal::Refusal;

const SIZE_DEFAULT: u32 = 200;
const SIZE_MAX: u32 = 1_000;
/// How many pages are read to count a list. Each looks at about 2,000 rows.
const COUNTED_PAGES_MAX: usize = 5;

fn size(asked: u32) -> usize {
    (if asked == 0 { SIZE_DEFAULT } else { asked.min(SIZE_MAX) }) as usize
}

pub(super) fn paging(asked: u32, token: &str, is_newest_first: bool) -> Result<Paging, Refusal> {
    let from = hex::decode(token).map_err(|_| Refusal::bad_request("that is no page's token"))?;
    Ok(Paging { from, size: size(asked), is_newest_first })
}

pub(super) fn pack<T, M: Message>(page: Page<T>, convert: impl Fn(T) -> M) -> peer::Page {
    let item = |(place, item): (Vec<u8>, T)| peer::page::Item {
        place: place.into(),
        encoded: convert(item).encode_to_vec().into(),
    };
    peer::Page {
        items: page.items.into_iter().map(item).collect(),
        next: page.next.map(Into::into),
        ..peer::Page::default()
    }
}

/// Adds to a page how many items its whole list has. Other work goes on between the pages.
pub(super) async fn with_count<T>(
    mut page: peer::Page,
    leader: &Leader,
    list: impl Fn(&Engine, &Paging) -> Result<Page<T>, Rejection> + Clone + Send + 'static,
) -> Result<peer::Page, Refusal> {
    let mut next = Some(Vec::new());
    for _ in 0..COUNTED_PAGES_MAX {
        let Some(from) = next.take() else { break };
        let (paging, list) =
            (Paging { from, size: usize::MAX, is_newest_first: true }, list.clone());
        let count =
            move |engine: &mut Engine| list(engine, &paging).map(|it| (it.items.len(), it.next));
        let counted = leader.command(count).await?;
        (page.count, next) = (page.count + counted.0 as u64, counted.1);
    }
    Ok(peer::Page { is_count_partial: next.is_some(), ..page })
}

/// The sum of the partitions' counts, and whether there may be more.
pub(crate) fn count_of(pages: &[peer::Page]) -> (u64, bool) {
    (pages.iter().map(|it| it.count).sum(), pages.iter().any(|it| it.is_count_partial))
}

/// The items, and the next page's token.
pub(crate) fn merge_pages<M: Message + Default>(
    pages: Vec<peer::Page>,
    asked: u32,
) -> Result<(Vec<M>, String), Refusal> {
    let unpack = |page: peer::Page| Page {
        items: page.items.into_iter().map(|it| (it.place.into(), it.encoded)).collect(),
        next: page.next.map(Into::into),
    };
    let Page { items, next } = Page::merge(pages.into_iter().map(unpack).collect(), size(asked));
    let items: Result<_, _> = items.into_iter().map(|(_, encoded)| M::decode(encoded)).collect();
    let items = items.map_err(Refusal::internal)?;
    Ok((items, next.map(hex::encode).unwrap_or_default()))
}
