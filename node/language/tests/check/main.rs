//! What `Source::read` and `Application::compile` make of definitions, good and bad.

mod cases;
mod files;
mod limits;
mod model;
mod transports;

use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Diagnostics, Limits, Source};

fn source(definition: impl Into<Vec<u8>>) -> Source {
    let files = [("app.yaml".to_owned(), definition.into().into())];
    Source { files: files.into(), ..Source::default() }
}

/// Compiles a definition that has nothing wrong with it.
fn accept(source: &Source) -> Application {
    match Application::compile(source, TRANSPORTS, &Limits::default()) {
        Ok((application, warnings)) if warnings.is_empty() => application,
        Ok((_, diagnostics)) | Err(diagnostics) => panic!("\n{diagnostics}"),
    }
}

fn refuse(source: &Source) -> Diagnostics {
    Application::compile(source, TRANSPORTS, &Limits::default()).expect_err("it has an error")
}

/// The line and message of the only diagnostic.
fn only_error(source: &Source) -> (usize, String) {
    let diagnostics = refuse(source);
    match diagnostics.iter().collect::<Vec<_>>()[..] {
        [error] => (error.line, error.message.clone()),
        _ => panic!("expected one error:\n{diagnostics}"),
    }
}
