//! The rows of one segment of the journal.

use bytes::Bytes;
use fermata_language::Packed;
use prost::Message as _;

use crate::model::records::{
    JournalBlock, JournalPack, JournalSegment, JournalTerms, TrackedBytes,
};
use crate::model::{Id, packing};
use crate::state::{Row, Rows, Table, blobs};

/// About how many terms a search reads of each segment.
const TERMS_PER_INDEX_ROW: usize = 2_048;

/// The second byte of a key, after which come the segment and a number. It is above the first byte
/// of any message's id, with which the keys of release 0.1.0 go on.
#[derive(Clone, Copy)]
pub(super) enum Part {
    /// → `JournalSegment`
    Header = 0xF0,
    /// batch → `JournalTail`
    Tail = 0xF1,
    /// block → a `JournalPack` of its `JournalBlock`
    Events = 0xF2,
    /// block → `JournalPack`
    Bodies = 0xF3,
    /// large body → `JournalPack`
    Large = 0xF4,
    /// block → `JournalTerms`, while the segment is open
    Terms = 0xF5,
    /// first bits of a term → `JournalTerms`, once it is closed
    Index = 0xF6,
    /// large body → the `Id` of its blob, in place of a `Large` row
    Blob = 0xF7,
}

impl Part {
    pub(super) fn rows(self) -> Row {
        Row::new(Table::Journal).bytes(&[self as u8])
    }
}

impl JournalPack {
    fn of(bytes: &[u8]) -> Self {
        Self { compressed: packing::compress(bytes), erased: Vec::new() }
    }

    fn bytes(&self) -> Vec<u8> {
        zstd::stream::decode_all(&self.compressed[..]).expect("a stored pack is whole")
    }
}

impl JournalSegment {
    pub(super) fn rows(&self, part: Part) -> Row {
        part.rows().id(self.id)
    }

    pub(super) fn row(&self, part: Part, number: u32) -> Row {
        self.rows(part).bytes(&number.to_be_bytes())
    }

    pub(super) fn save(&self, rows: &mut Rows) {
        rows.put(self.rows(Part::Header), self);
    }

    pub(super) fn add_large(&mut self, rows: &mut Rows, packed: Packed, may_be_blob: bool) {
        if may_be_blob && blobs::is_blob(&packed) {
            self.bytes += packed.compressed.len() as u64;
            let hash = blobs::retain(rows, &packed);
            rows.create(self.row(Part::Blob, self.large_bodies), &hash);
        } else {
            self.add_pack(rows, Part::Large, self.large_bodies, packed.compressed);
        }
        self.large_bodies += 1;
    }

    fn add_pack(&mut self, rows: &mut Rows, part: Part, number: u32, compressed: Bytes) {
        let pack = JournalPack { compressed, erased: Vec::new() };
        self.bytes += pack.encoded_len() as u64;
        rows.create(self.row(part, number), &pack);
    }

    pub(super) fn add_block(
        &mut self,
        rows: &mut Rows,
        events: &[u8],
        bodies: &[u8],
        terms: Vec<u32>,
    ) {
        self.add_pack(rows, Part::Events, self.blocks, packing::compress(events));
        self.add_pack(rows, Part::Bodies, self.blocks, packing::compress(bodies));
        self.terms += terms.len() as u32;
        rows.create(
            self.row(Part::Terms, self.blocks),
            &JournalTerms { terms, blocks: Vec::new() },
        );
        self.blocks += 1;
    }

    fn terms_of(&self, rows: &Rows, block: u32) -> Vec<u32> {
        rows.get::<JournalTerms>(&self.row(Part::Terms, block)).unwrap_or_default().terms
    }

    /// Replaces the blocks' own terms with an index, of which a search reads one row.
    pub(super) fn close(&mut self, rows: &mut Rows) {
        let mut entries = Vec::with_capacity(self.terms as usize);
        for block in 0..self.blocks {
            entries.extend(self.terms_of(rows, block).into_iter().map(|term| (term, block)));
            rows.delete(self.row(Part::Terms, block));
        }
        entries.sort_unstable();
        let bits = (entries.len() / TERMS_PER_INDEX_ROW).next_power_of_two().ilog2();
        for same in entries.chunk_by(|a, b| index_row(a.0, bits) == index_row(b.0, bits)) {
            let (terms, blocks) = same.iter().copied().unzip();
            let row = JournalTerms { terms, blocks };
            self.bytes += row.encoded_len() as u64;
            rows.create(self.row(Part::Index, index_row(same[0].0, bits)), &row);
        }
        self.index_bits = Some(bits);
    }

    /// The stored blocks that have any of these terms, in no order.
    pub(super) fn blocks_with(&self, rows: &Rows, wanted: &[u32]) -> Vec<u32> {
        let Some(bits) = self.index_bits else {
            let has_one = |block: &u32| {
                let own = self.terms_of(rows, *block);
                wanted.iter().any(|term| own.binary_search(term).is_ok())
            };
            return (0..self.blocks).filter(has_one).collect();
        };
        let mut found = Vec::new();
        for same in wanted.chunk_by(|a, b| index_row(*a, bits) == index_row(*b, bits)) {
            let row = rows.get(&self.row(Part::Index, index_row(same[0], bits)));
            let JournalTerms { terms, blocks } = row.unwrap_or_default();
            for term in same {
                let range =
                    terms.partition_point(|it| it < term)..terms.partition_point(|it| it <= term);
                found.extend(&blocks[range]);
            }
        }
        found
    }

    pub(super) fn block(&self, rows: &Rows, number: u32) -> JournalBlock {
        let pack = rows.get::<JournalPack>(&self.row(Part::Events, number));
        pack.map(|it| Rows::decode(it.bytes().into())).unwrap_or_default()
    }

    /// `None` if they have been erased.
    pub(super) fn read(&self, rows: &Rows, pack: u32, at: &TrackedBytes) -> Option<Bytes> {
        let Some(offset) = at.offset else {
            let pack = match rows.get(&self.row(Part::Blob, pack)) {
                Some(hash) => {
                    JournalPack { compressed: blobs::read(rows, hash)?, erased: Vec::new() }
                }
                None => rows.get(&self.row(Part::Large, pack))?,
            };
            return Some(pack.bytes().into());
        };
        let pack = rows.get::<JournalPack>(&self.row(Part::Bodies, pack))?;
        (!pack.erased.contains(&offset)).then(|| Bytes::copy_from_slice(&pack.bytes()[at.range()]))
    }

    /// Replaces a block, and destroys some bytes for every event that names them.
    pub(super) fn erase(
        &self,
        rows: &mut Rows,
        number: u32,
        block: &JournalBlock,
        mut doomed: Vec<TrackedBytes>,
    ) {
        rows.put(self.row(Part::Events, number), &JournalPack::of(&block.encode_to_vec()));
        // An empty body has the offset of the next one.
        doomed.retain(|it| it.size > 0);
        doomed.sort_by_key(|it| (it.offset.is_some(), it.pack, it.offset));
        doomed.dedup();
        for same in
            doomed.chunk_by(|a, b| (a.pack, a.offset.is_some()) == (b.pack, b.offset.is_some()))
        {
            let Some(number) = same[0].pack else { continue };
            if same[0].offset.is_none() {
                self.delete_large(rows, number);
            } else if let Some(pack) = rows.get::<JournalPack>(&self.row(Part::Bodies, number)) {
                let mut bytes = pack.bytes();
                same.iter().for_each(|it| bytes[it.range()].fill(0));
                let erased =
                    pack.erased.into_iter().chain(same.iter().map(|it| it.offset())).collect();
                rows.put(
                    self.row(Part::Bodies, number),
                    &JournalPack { erased, ..JournalPack::of(&bytes) },
                );
            }
        }
    }

    fn delete_large(&self, rows: &mut Rows, number: u32) {
        let blob = rows.get::<Id>(&self.row(Part::Blob, number));
        blob.into_iter().for_each(|hash| blobs::release(rows, hash));
        rows.delete(self.row(if blob.is_some() { Part::Blob } else { Part::Large }, number));
    }

    pub(super) fn delete(&self, rows: &mut Rows) {
        (0..self.large_bodies).for_each(|number| self.delete_large(rows, number));
        let index =
            self.index_bits.map_or((Part::Terms, self.blocks), |bits| (Part::Index, 1 << bits));
        for (part, count) in [(Part::Events, self.blocks), (Part::Bodies, self.blocks), index] {
            (0..count).for_each(|number| rows.delete(self.row(part, number)));
        }
        rows.delete(self.rows(Part::Header));
    }
}

fn index_row(term: u32, bits: u32) -> u32 {
    (u64::from(term) >> (32 - bits)) as u32
}

impl TrackedBytes {
    /// Where a small body is in its pack.
    pub(super) fn range(&self) -> std::ops::Range<usize> {
        self.offset() as usize..self.offset() as usize + self.size as usize
    }
}
