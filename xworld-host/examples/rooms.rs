//! Plays a room of the `hello` template, with no network, no async runtime and no waiting.
//!
//! `cargo run -p xworld-host --no-default-features --example rooms -- PACKAGE KEY.pub`

use std::error::Error;
use std::time::Duration;

use xworld_host::package::{PublicKey, TrustedKeys};
use xworld_host::{OutputKind, Player, Registry, RoomHost, RoomSpec, Seat};

/// The opcode with which `hello` takes a number to add.
const ADD: u16 = 1;

fn main() -> Result<(), Box<dyn Error>> {
    let [package, key] = Vec::from_iter(std::env::args_os().skip(1))
        .try_into()
        .map_err(|_| "usage: rooms PACKAGE KEY.pub")?;
    let registry = Registry::new(TrustedKeys::from_iter([PublicKey::load(key)?]));
    let module = registry.load(package)?;

    let mut host = RoomHost::new(&registry)?;
    let players = [Player::human("ann", "Ann")];
    host.create_room(RoomSpec::new("first", module.game_id(), players).seed(7))?;
    host.send("first", Seat(0), ADD, &5i32.to_le_bytes())?;
    host.advance(Duration::from_secs(3))?;

    for output in host.take_outputs()? {
        match output.kind {
            OutputKind::Message { opcode, bytes, .. } => println!("message {opcode}: {bytes:?}"),
            OutputKind::Ended(result) => println!("ended with {}", result.details),
            other => println!("{other:?}"),
        }
    }
    Ok(())
}
