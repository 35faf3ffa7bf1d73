//! What an application does to messages: it admits them from outside, splits batches, and constructs
//! new ones. The [`Message`](crate::Message) itself is a value.

mod admit;
mod assembly;
mod batch;
mod construct;
mod empty_batch;
mod envelope;
mod interchange;
mod large;
mod maps;
mod properties;
mod receive;
mod recognise;
mod refusal;
mod render;
mod transformation;
mod trial;

pub use self::admit::Admitted;
pub(crate) use self::batch::BATCH_PROPERTIES;
pub use self::batch::{BadItem, Batch, PartOfBatch};
pub use self::large::{Part, Progress, Survey};
pub use self::properties::built_in_properties;
pub use self::receive::{Entry, Interchange, Piece, Received, Refused, Unpack, Unwrapped};
pub use self::refusal::Refusal;
pub use self::render::Renderer;
pub use self::trial::Trial;
