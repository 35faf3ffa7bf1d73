//! The tests that need `age`, `curl`, `gpg`, `grpcurl`, `jq`, `strace`, `xmllint`, `xsltproc` or `zip`,
//! root, the servers of `servers/run.sh`, or published messages in the folder `$FERMATA_MESSAGES`.

mod manual;
mod published_files;
mod published_invoices;
mod servers;
mod shell_worker;
mod stages;
mod system_calls;
mod xmllint;
mod xslt;

use std::path::PathBuf;

fn messages(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("FERMATA_MESSAGES").expect("FERMATA_MESSAGES is set")).join(name)
}
