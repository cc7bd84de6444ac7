//! The server under `/play`, in an axum application that has routes of its own.
//!
//! `cargo run -p xworld-host --example mounted -- GAMES DATA KEY.pub 127.0.0.1:7350`

use std::env;
use std::net::SocketAddr;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use axum::serve::ListenerExt;
use xworld_host::package::PublicKey;
use xworld_host::server::Server;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, games, data, key, address] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: mounted GAMES DATA KEY.pub ADDRESS".into());
    };
    let server = Server::builder(games, data)
        .trust(PublicKey::load(key)?)
        .admin_token(env::var("XWORLD_ADMIN_TOKEN").unwrap_or_default())
        .start()?;
    let app = Router::new()
        .route("/", get(Html("<h1>Our studio</h1><a href=play/>Play</a>")))
        .nest_service("/play", server.router());

    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}/play", listener.local_addr()?);
    // Otherwise the kernel holds small updates back, to send them together.
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    // The limits for one address need to know it.
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
