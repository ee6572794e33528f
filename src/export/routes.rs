//! What each path answers. Nothing here does I/O.

use std::{
    collections::HashMap,
    io::Write,
    sync::{Arc, Mutex, PoisonError},
};

use http_body_util::Full;
use hyper::{
    Method, Request, StatusCode,
    body::Bytes,
    header::{self, HeaderMap, HeaderName},
};

use super::{
    access::Denial,
    metrics::{Format, Snapshot},
    status_page,
};
use crate::agent::Shared;

type Response = hyper::Response<Full<Bytes>>;

pub struct Routes {
    shared: Arc<Shared>,
    /// By format and compression, each with the state's version, so that many scrapers cost one.
    bodies: Mutex<HashMap<(Format, bool), (u64, Bytes)>>,
}

impl Routes {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, bodies: Mutex::default() }
    }

    pub fn respond<B>(&self, request: &Request<B>) -> Response {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let refusal = plain(StatusCode::METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n");
            return with(refusal, header::ALLOW, "GET, HEAD");
        }
        match request.uri().path() {
            "/metrics" => self.metrics(request.headers()),
            "/healthz" => plain(StatusCode::OK, "ok\n"),
            "/readyz" if self.shared.is_ready() && self.shared.state().every_log_is_open() => {
                plain(StatusCode::OK, "ready\n")
            }
            "/readyz" => plain(
                StatusCode::SERVICE_UNAVAILABLE,
                "A source has yet to be tried, or a log cannot be opened. See the status page.\n",
            ),
            "/api/v1/findings" => {
                let body = serde_json::json!({ "findings": self.shared.state().tracker.active() });
                content("application/json", format!("{body}\n"))
            }
            "/" => {
                let page = content("text/html; charset=utf-8", status_page::render(&self.shared));
                with(page, header::CONTENT_SECURITY_POLICY, super::page::POLICY)
            }
            _ => plain(
                StatusCode::NOT_FOUND,
                "Try /, /metrics, /healthz, /readyz or /api/v1/findings.\n",
            ),
        }
    }

    fn metrics(&self, headers: &HeaderMap) -> Response {
        let wanted = |name| preference(headers, header::ACCEPT, name);
        let open_metrics = wanted("application/openmetrics-text");
        let format = if open_metrics > 0.0 && open_metrics >= wanted("text/plain") {
            Format::OpenMetrics
        } else {
            Format::Prometheus
        };
        let gzip = preference(headers, header::ACCEPT_ENCODING, "gzip") > 0.0;
        let version = self.shared.version();
        let mut bodies = self.bodies.lock().unwrap_or_else(PoisonError::into_inner);
        bodies.retain(|_, (made_at, _)| *made_at == version);
        let (_, body) = bodies.entry((format, gzip)).or_insert_with(|| {
            let text = Snapshot::take(&self.shared).encode(format);
            (version, if gzip { compress(&text) } else { text.into() })
        });
        let response = with(
            content(format.content_type(), body.clone()),
            header::VARY,
            "Accept, Accept-Encoding",
        );
        if gzip { with(response, header::CONTENT_ENCODING, "gzip") } else { response }
    }
}

pub fn deny(denial: Denial) -> Response {
    match denial {
        Denial::NoCertificate => plain(StatusCode::FORBIDDEN, "A client certificate is needed.\n"),
        Denial::NoPassword => with(
            plain(StatusCode::UNAUTHORIZED, "The right user and password are needed.\n"),
            header::WWW_AUTHENTICATE,
            "Basic realm=\"ibvigil\", charset=\"UTF-8\"",
        ),
    }
}

/// The `q` that a header gives to `name`, or 0 if it does not list it.
fn preference(headers: &HeaderMap, header: HeaderName, name: &str) -> f32 {
    let values = headers.get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    let quality = |choice: &str| {
        let mut parts = choice.split(';').map(str::trim);
        parts.next().filter(|first| first.eq_ignore_ascii_case(name))?;
        Some(parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
    };
    values.flat_map(|value| value.split(',')).filter_map(quality).fold(0.0, f32::max)
}

fn compress(text: &str) -> Bytes {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder
        .write_all(text.as_bytes())
        .and_then(|()| encoder.finish())
        .expect("a Vec takes any bytes")
        .into()
}

fn content(kind: &'static str, body: impl Into<Bytes>) -> Response {
    let response = with(Response::new(Full::new(body.into())), header::CONTENT_TYPE, kind);
    with(response, header::X_CONTENT_TYPE_OPTIONS, "nosniff")
}

fn plain(status: StatusCode, body: &'static str) -> Response {
    let mut response = content("text/plain; charset=utf-8", body);
    *response.status_mut() = status;
    response
}

fn with(mut response: Response, name: HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(name, header::HeaderValue::from_static(value));
    response
}
