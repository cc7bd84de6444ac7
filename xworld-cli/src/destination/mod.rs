//! Where releases go: a games folder, or a server.

mod remote;

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use xworld_host::package::{
    Order, Package, PublishOptions, Published, ReleaseError, Releases, Store, Transfer, is_game_id,
};

use crate::admin::{AccessArgs, Admin};
use crate::failure::{Failure, Result};
use crate::project::GAMES_DIR;
use crate::report;

/// The `--to` flag.
#[derive(clap::Args)]
pub struct DestinationArgs {
    /// The folder that a server reads its games from, or the server's base URL
    #[arg(long, alias = "server", value_name = "DIR|URL", default_value = GAMES_DIR)]
    to: PathBuf,
    #[command(flatten)]
    access: AccessArgs,
}

pub enum Destination {
    Folder(Store),
    Server(Box<Admin>),
}

impl DestinationArgs {
    pub fn open(&self) -> Result<Destination> {
        let to = self.to.to_string_lossy();
        let has_port = to.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if to.contains("://") || has_port && !self.to.exists() {
            Ok(Destination::Server(self.access.open(&to)?.into()))
        } else {
            Ok(Destination::Folder(Store::new(&self.to)))
        }
    }
}

/// For clap, since the id goes into paths and URLs.
pub fn game_id(text: &str) -> std::result::Result<String, &'static str> {
    is_game_id(text).then(|| text.into()).ok_or("a game's id has only letters, digits, `-` and `_`")
}

impl Destination {
    /// Empty for a game that is not there.
    pub fn releases(&self, game: &str) -> Result<Releases> {
        Ok(match self {
            Destination::Folder(store) => store.releases(game)?,
            Destination::Server(admin) => admin.get(&format!("games/{game}/releases"))?,
        })
    }

    pub fn known_releases(&self, game: &str) -> Result<Releases> {
        let known = Some(self.releases(game)?).filter(|releases| !releases.versions.is_empty());
        known.ok_or_else(|| ReleaseError::UnknownGame(game.into()).into())
    }

    pub fn order(&self, game: &str, order: Order) -> Result<Releases> {
        Ok(match self {
            Destination::Folder(store) => store.order(game, order)?,
            Destination::Server(admin) => {
                admin.post(&format!("games/{game}/channels"), json!(order))?
            }
        })
    }

    pub fn publish(&self, package: &Package, options: PublishOptions) -> Result<Published> {
        match self {
            Destination::Folder(store) => Ok(send(package, &store.begin(package, options)?)?),
            Destination::Server(admin) => {
                remote::publish(admin, package, &options).map_err(Failure::from)
            }
        }
    }

    /// The folder or URL of a version.
    pub fn locate(&self, game: &str, version: u32) -> String {
        match self {
            Destination::Folder(store) => store.path(game, version).display().to_string(),
            Destination::Server(admin) => {
                format!("{}/games/{game}/{version}", admin.endpoint.url())
            }
        }
    }
}

fn send<T: Transfer>(package: &Package, to: &T) -> std::result::Result<Published, T::Error> {
    let (files, bytes) = (to.missing().len(), to.missing().iter().map(|file| file.size).sum());
    if files > 0 {
        let (all, size) = (package.files().len(), report::size(bytes));
        report::status("Sending", format!("{files} of {all} files ({size})"));
    }
    let style = ProgressStyle::with_template(
        "{bar:30} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left",
    );
    let bar = ProgressBar::new(bytes).with_style(style.expect("the template is sound"));
    let sent = package.send(to, |bytes| bar.inc(bytes));
    bar.finish_and_clear();
    sent
}
