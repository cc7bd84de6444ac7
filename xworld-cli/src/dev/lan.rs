//! The playground for phones. Their browsers verify a release only over TLS.

use std::io::{self, Write};
use std::net::IpAddr;

use qrcode::QrCode;
use qrcode::render::{svg, unicode::Dense1x2};
use xworld_host::playground::Invitation;
use xworld_host::server::{Listener, Tls};

use crate::failure::{Failure, Result};
use crate::{project, report, user};

pub struct Lan {
    pub listener: Listener,
    /// A secret, which keeps the rest of the network out.
    pub prefix: String,
}

impl Lan {
    pub async fn bind(address: Option<IpAddr>, port: u16) -> Result<Lan> {
        let address =
            address.filter(|address| !address.is_unspecified()).map_or_else(private_address, Ok)?;
        let listener = Listener::bind((address, port)).await.map_err(|cause| {
            Failure::new(format!("cannot listen on {address}, port {port}: {cause}"))
                .hint("`--lan` takes an address of this machine, and uses the port after `--port`")
        })?;
        let prefix = format!("/{}", &user::new_token()?[..20]);
        Ok(Lan { listener: listener.with_tls(certificate(address)?), prefix })
    }

    fn url(&self) -> String {
        format!("{}{}/seat", self.listener.url(), self.prefix)
    }

    pub fn invitation(&self) -> Result<Invitation> {
        Ok(Invitation {
            url: self.url(),
            picture: QrCode::new(self.url())?.render::<svg::Color>().build(),
        })
    }

    pub fn announce(&self) -> Result {
        writeln!(io::stdout(), "{}", self.url()).ok();
        // Light on dark, as most terminals are.
        let code = QrCode::new(self.url())?;
        eprintln!(
            "{}",
            code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
        );
        report::status(
            "Note",
            "the certificate is this machine's own, so a phone will warn of it once",
        );
        Ok(())
    }
}

/// Home networks come first, since containers and VPNs mostly use the other private ranges.
fn private_address() -> Result<IpAddr> {
    let private =
        if_addrs::get_if_addrs()?.into_iter().filter_map(|interface| match interface.ip() {
            IpAddr::V4(address) if address.is_private() => Some(address),
            _ => None,
        });
    let best = private.min_by_key(|address| {
        [192, 10, 172].iter().position(|first| *first == address.octets()[0])
    });
    best.map(IpAddr::V4).ok_or_else(|| {
        Failure::new("this machine has no address on a private network")
            .hint("name one of its addresses: `--lan IP`")
    })
}

/// It is kept, so that a phone that has accepted it need not do so again.
fn certificate(address: IpAddr) -> Result<Tls> {
    let name = format!("lan-{}", address.to_string().replace([':', '.'], "-"));
    let [chain, key] = ["crt", "key"].map(|extension| {
        user::key_path().map(|path| path.with_file_name(&name).with_extension(extension))
    });
    let (chain, key) = (chain?, key?);
    if !(chain.exists() && key.exists()) {
        let made = rcgen::generate_simple_self_signed([address.to_string()])?;
        project::write_file(&chain, made.cert.pem().as_bytes())?;
        user::save_secret(&key, made.signing_key.serialize_pem().trim_end())?;
    }
    Ok(Tls::from_pem_files(chain, key)?)
}
