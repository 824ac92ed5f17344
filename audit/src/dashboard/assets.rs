//! The page's files, which are part of the program.

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded! {
    "api.js" "base.css" "chart.js" "dom.js" "format.js" "icon.svg" "icons.js" "index.html" "keys.js" "layout.css"
    "main.js" "parts.css" "parts.js" "route.js" "screen.js" "settings.js" "surround.js" "text.js"
    "views/account.js" "views/approvals.js" "views/budgets.js" "views/closings.js" "views/frames.js" "views/log.js"
    "views/refusals.js" "views/standing.js" "views/trace.js"
};

/// The media type and the content of the file at this path of a URL.
pub(super) fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let media_type = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    Some((media_type, content))
}
