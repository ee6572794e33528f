//! The listener. No client can hold up another, or the sources.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    task::AbortHandle,
};

use super::routes::Routes;
use crate::{agent::Shared, config::ListenAddress};

/// Past this the oldest is dropped, so that idle clients cannot lock a scraper out.
const MOST_CONNECTIONS: usize = 512;
const LONGEST_REQUEST_HEAD: usize = 16 << 10;
/// Also how long an idle connection is kept: longer than the usual scrape intervals.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(75);

static REFUSED: AtomicU64 = AtomicU64::new(0);

pub fn refused() -> u64 {
    REFUSED.load(Relaxed)
}

pub async fn bind(address: &ListenAddress) -> io::Result<TcpListener> {
    match address {
        ListenAddress::At(at) => TcpListener::bind((at.host.as_str(), at.port)).await,
        // IPv6 takes IPv4 too, but many clusters boot without it.
        ListenAddress::Everywhere { port } => {
            let both =
                [(Ipv6Addr::UNSPECIFIED, *port).into(), (Ipv4Addr::UNSPECIFIED, *port).into()];
            TcpListener::bind(&both[..]).await
        }
    }
}

pub async fn serve(listener: TcpListener, shared: Arc<Shared>) -> Infallible {
    let routes = Arc::new(Routes::new(shared));
    let mut connections: VecDeque<AbortHandle> = VecDeque::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                connections.pop_front().inspect(AbortHandle::abort);
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS {
            connections.pop_front().inspect(AbortHandle::abort);
            REFUSED.fetch_add(1, Relaxed);
        }
        connections.push_back(tokio::spawn(converse(stream, routes.clone())).abort_handle());
    }
}

async fn converse(stream: TcpStream, routes: Arc<Routes>) {
    let _ = stream.set_nodelay(true);
    let service =
        service_fn(|request| std::future::ready(Ok::<_, Infallible>(routes.respond(&request))));
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .max_buf_size(LONGEST_REQUEST_HEAD);
    if let Err(error) = server.serve_connection(TokioIo::new(stream), service).await {
        REFUSED.fetch_add((error.is_parse() || error.is_timeout()).into(), Relaxed);
    }
}
