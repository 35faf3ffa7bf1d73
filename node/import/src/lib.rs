//! Turns a BizTalk solution into applications. A node knows nothing of this crate.
//!
//! Invariants: what is not known to give BizTalk's result is a [`gap`], which stops whatever reaches
//! it. The same solution gives the same bytes. Nothing that a solution names is ever contacted.
//!
//! Layers, lowest first:
//! 1. `gap`, `names`, `output`, `xml`, `xpath`, `yaml`
//! 2. `artifact`
//! 3. `solution`
//! 4. `bindings`, `code`, `report`, `samples`, `schema`
//! 5. `draft`, `plan`
//! 6. `map`, `pipeline`, `policy`
//! 7. `port`
//! 8. `orchestration`
//! 9. `application`
//! 10. `import`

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
