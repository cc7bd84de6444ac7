//! `xworld dev`

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::Path;

use xworld_host::playground::Playground;
use xworld_host::server::Listener;

use super::run::StopSignals;
use crate::dev::{Builder, Lan};
use crate::failure::{Failure, Result};
use crate::project::Project;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// The playground's port on this machine; with 0 the system chooses one
    #[arg(long, value_name = "N", default_value_t = 7360)]
    port: u16,
    /// Also serve phones over TLS, at this address of this machine [default: its private one]
    #[arg(long, value_name = "IP")]
    lan: Option<Option<IpAddr>>,
}

pub fn run(args: Args) -> Result {
    Project::check_folder(Path::new("."))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(args))
}

async fn serve(Args { port, lan }: Args) -> Result {
    let mut stop_signals = StopSignals::new()?;
    let listener = Listener::bind(("127.0.0.1", port)).await.map_err(|cause| {
        Failure::new(format!("cannot listen on port {port}: {cause}"))
            .hint("choose another with `--port`")
    })?;
    let lan = match lan {
        Some(address) => {
            Some(Lan::bind(address, if port == 0 { 0 } else { port.wrapping_add(1) }).await?)
        }
        None => None,
    };
    let playground = Playground::start(lan.as_ref().map(Lan::invitation).transpose()?)?;
    writeln!(io::stdout(), "{}", listener.url()).ok();
    lan.iter().try_for_each(Lan::announce)?;
    report::status("Watching", "this folder (Ctrl-C stops)");

    let packages = tempfile::Builder::new().prefix("xworld-dev-").tempdir()?;
    let builder = Builder::new(playground.clone(), packages.path().into())?;
    let (alive, ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || (builder.watch(), alive));
    let serve_lan = async {
        match lan {
            Some(Lan { listener, prefix }) => playground.serve(listener, &prefix).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        () = playground.serve(listener, "") => Ok(()),
        () = serve_lan => Ok(()),
        () = stop_signals.next() => Ok(()),
        _ = ended => Err(Failure::new("the thread that builds the game panicked")),
    }
}
