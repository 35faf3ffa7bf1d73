//! Serves the console's files, which are part of the binary.

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../console/src");

/// Nothing inline and nothing from elsewhere. Trusted types, with no policy that could make one,
/// keep a script from writing any text into the page as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) fn routes() -> Router {
    let page = async |uri, headers| file("index.html", uri, headers).await;
    let part = async |Path(path): Path<String>, uri, headers| file(&path, uri, headers).await;
    Router::new()
        .route("/", get(page))
        .route("/console/{*path}", get(part))
        .method_not_allowed_fallback(super::http::wrong_method)
}

async fn file(path: &str, uri: Uri, headers: HeaderMap) -> Response {
    let Some(file) = FILES.get_file(path) else {
        return super::http::not_found(uri, headers).await;
    };
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, file.contents()).into_response()
}
