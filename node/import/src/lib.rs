//! Turns a BizTalk solution into applications. A node knows nothing of this crate.
//!
//! Invariants: what is not known to give BizTalk's result is a [`gap`], which stops whatever reaches
//! it. The same solution gives the same bytes. Nothing that a solution names is ever contacted.
//!
//! Layers, lowest first:
//! 1. `gap`, `names`, `xml`, `yaml`
//! 2. `artifact`, `solution`
//! 3. `bindings`, `code`, `output`, `report`, `samples`, `schema`
//! 4. `draft`, `plan`
//! 5. `map`, `pipeline`, `policy`
//! 6. `port`
//! 7. `orchestration`
//! 8. `application`
//! 9. `import`

mod application;
mod artifact;
mod bindings;
mod code;
mod draft;
mod gap;
mod import;
mod map;
mod names;
mod orchestration;
mod output;
mod pipeline;
mod plan;
mod policy;
mod port;
mod report;
mod samples;
mod schema;
mod solution;
mod xml;
mod xpath;
mod yaml;

pub use application::{Imported, Platform};
pub use artifact::{Artifact, Kind, Standing};
pub use gap::Cause;
pub use import::{Error, import};
pub use output::WriteError;
pub use report::{causes, counts};
