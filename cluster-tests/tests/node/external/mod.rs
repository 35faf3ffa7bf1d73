//! The tests that need `strace`, or published invoices in the folder `$FERMATA_MESSAGES`.

mod published_invoices;
mod system_calls;
