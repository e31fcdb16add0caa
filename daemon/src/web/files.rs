//! The page's files, which `make -C clients/web build` writes. They hold nothing private.

pub(super) const TEXT: &str = "text/plain; charset=utf-8";

/// The media type and the content of the file at `path`.
pub(super) fn find(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match path {
        "/" => (
            "text/html; charset=utf-8",
            include_str!("../../web/index.html"),
        ),
        "/app.js" => (
            "text/javascript; charset=utf-8",
            include_str!("../../web/app.js"),
        ),
        "/app.css" => ("text/css; charset=utf-8", include_str!("../../web/app.css")),
        "/icon.svg" => ("image/svg+xml", include_str!("../../web/icon.svg")),
        "/licenses.txt" => (TEXT, include_str!("../../web/licenses.txt")),
        _ => return None,
    })
}
