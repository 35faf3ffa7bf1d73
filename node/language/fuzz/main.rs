#![no_main]

#[path = "../tests/documents/hostile.rs"]
mod hostile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hostile::exercise(bytes);
});
