//! Lists. Each partition gives a page from the same token, and those are merged into one.

use fermata_engine::{Page, Paging};
use prost::Message;

use crate::peer;
use crate::refusal::Refusal;

const SIZE_DEFAULT: u32 = 200;
const SIZE_MAX: u32 = 1_000;

fn size(asked: u32) -> usize {
    (if asked == 0 { SIZE_DEFAULT } else { asked.min(SIZE_MAX) }) as usize
}

pub(super) fn paging(asked: u32, token: &str) -> Result<Paging, Refusal> {
    let from = hex::decode(token).map_err(|_| Refusal::bad_request("that is no page's token"))?;
    Ok(Paging { from, size: size(asked) })
}

pub(super) fn pack<T, M: Message>(page: Page<T>, convert: impl Fn(T) -> M) -> peer::Page {
    let item = |(place, item): (Vec<u8>, T)| peer::page::Item {
        place: place.into(),
        encoded: convert(item).encode_to_vec().into(),
    };
    peer::Page {
        items: page.items.into_iter().map(item).collect(),
        next: page.next.map(Into::into),
    }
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
