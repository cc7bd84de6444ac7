//! The whole server, with an authenticator and storage of one's own.
//!
//! `cargo run -p xworld-host --example server -- GAMES DATA KEY.pub 127.0.0.1:7350`

use std::env;

use xworld_host::package::PublicKey;
use xworld_host::server::{AuthError, Credentials, Identity, Listener, Server};
use xworld_host::storage::MemoryStorage;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, games, data, key, address] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: server GAMES DATA KEY.pub ADDRESS".into());
    };
    let server = Server::builder(games, data)
        .trust(PublicKey::load(key)?)
        .admin_token(env::var("XWORLD_ADMIN_TOKEN").unwrap_or_default())
        .authenticator(authenticate)
        .storage(MemoryStorage::default())
        .start()?;
    let listener = Listener::bind(address).await?;
    println!("{}", listener.url());
    server.serve(listener).await;
    Ok(())
}

/// Takes players at their word. Yours would ask your login service about `credentials.token`.
async fn authenticate(credentials: Credentials) -> Result<Identity, AuthError> {
    match credentials.name.trim() {
        "" => Err(AuthError::Denied("choose a name first".into())),
        name => Ok(Identity::new(name.to_lowercase(), name)),
    }
}
