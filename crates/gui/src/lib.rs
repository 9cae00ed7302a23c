//! Serves the web UI. The files are open to all: they hold no data, and ask the REST API with the user's token.

use axum::{
    Router,
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use xxhash_rust::xxh3::xxh3_64;

/// Where the UI is, on the REST API's ports.
pub const PATH: &str = "/gui";

/// Nothing inline and nothing from elsewhere. With no trusted type allowed, no script can turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

struct File {
    name: &'static str,
    media_type: &'static str,
    content: &'static [u8],
}

const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

pub fn router() -> Router {
    // The redirect is relative, like every link in the pages, so that a reverse proxy may add a prefix.
    Router::new()
        .route(PATH, get(async || Redirect::temporary("gui/")))
        .route(&format!("{PATH}/"), get(async |headers: HeaderMap| serve("index.html", &headers)))
        .route(
            &format!("{PATH}/{{*name}}"),
            get(async |Path(name): Path<String>, headers: HeaderMap| serve(&name, &headers)),
        )
}

fn serve(name: &str, request: &HeaderMap) -> Response {
    let Some(file) = FILES.iter().find(|file| file.name == name) else {
        return (StatusCode::NOT_FOUND, "The web UI has no such file. It starts at /gui/\n").into_response();
    };
    let tag = format!("\"{:016x}\"", xxh3_64(file.content));
    let headers = [
        (header::CONTENT_TYPE, file.media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        // A browser asks each time, so that it never mixes the files of two releases.
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, tag.as_str()),
    ];
    if request.get(header::IF_NONE_MATCH).is_some_and(|known| known == tag.as_str()) {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, file.content).into_response()
    }
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, http::Request};
    use tower::ServiceExt;

    use super::*;

    async fn get(path: &str, known: &str) -> Response {
        let request = Request::get(path).header(header::IF_NONE_MATCH, known).body(Body::empty()).unwrap();
        router().oneshot(request).await.unwrap()
    }

    #[tokio::test]
    async fn only_the_built_in_files_are_served_and_each_is_sent_once() {
        assert_eq!(get("/gui", "").await.headers()[header::LOCATION], "gui/");
        for (path, media_type) in [("/gui/", "text/html"), ("/gui/lib/api.js", "text/javascript")] {
            let first = get(path, "\"old\"").await;
            assert_eq!(first.status(), StatusCode::OK);
            assert!(first.headers()[header::CONTENT_TYPE].to_str().unwrap().starts_with(media_type));
            assert_eq!(first.headers()[header::CONTENT_SECURITY_POLICY], POLICY);
            let again = get(path, first.headers()[header::ETAG].to_str().unwrap()).await;
            assert_eq!(again.status(), StatusCode::NOT_MODIFIED);
        }
        for path in ["/gui/missing.js", "/gui/../Cargo.toml", "/gui/lib", "/gui/lib/rest.d.ts"] {
            assert_eq!(get(path, "").await.status(), StatusCode::NOT_FOUND, "{path}");
        }
    }
}
