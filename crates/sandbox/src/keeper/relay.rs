//! The ports inside a sandbox whose connections go over the channel.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use jarvis_model::AllowedHosts;

use crate::channel::{Channel, FIRST_CONNECTION, splice};

/// Further connections wait for their turn.
const MAX_CONNECTIONS: usize = 256;
const PAUSE: Duration = Duration::from_millis(10);
const PROXY_VARIABLES: [&str; 8] = [
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];

static NEXT_STREAM: AtomicU32 = AtomicU32::new(FIRST_CONNECTION);

/// Starts to listen, and returns the variables that lead programs to the proxy.
pub fn start(channel: &Channel, local_ports: &[(String, u16)]) -> io::Result<Vec<(&'static str, String)>> {
    for (host, port) in local_ports {
        let address = if host == "::1" { "::1" } else { "127.0.0.1" };
        // Where the sandbox shares the host's loopback, the server itself has the port.
        if let Ok(listener) = TcpListener::bind((address, *port)) {
            let target = if matches!(port, 80 | 443) {
                format!("{host}:{port}")
            } else {
                AllowedHosts::entry_for(host, *port)
            };
            accept(listener, channel.clone(), target)?;
        }
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    accept(listener, channel.clone(), String::new())?;
    let direct = ["no_proxy", "NO_PROXY"].map(|name| (name, "localhost,127.0.0.1,::1,0.0.0.0".into()));
    Ok(PROXY_VARIABLES.map(|name| (name, url.clone())).into_iter().chain(direct).collect())
}

fn accept(listener: TcpListener, channel: Channel, target: String) -> io::Result<()> {
    let serve = move || {
        for client in listener.incoming() {
            while channel.open_streams() > MAX_CONNECTIONS {
                thread::sleep(PAUSE);
            }
            let relayed = client.and_then(|client| {
                let (sender, receiver) =
                    channel.open(NEXT_STREAM.fetch_add(1, Ordering::Relaxed), &target)?;
                thread::Builder::new().spawn(move || splice(&client, sender, receiver))
            });
            if relayed.is_err() {
                thread::sleep(PAUSE);
            }
        }
    };
    thread::Builder::new().spawn(serve).map(drop)
}
