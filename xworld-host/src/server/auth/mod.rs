//! Who a connection belongs to.

mod guests;
mod identity;
mod jwt;
mod tickets;

pub use identity::Identity;
pub use jwt::{Jwt, JwtError};

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;

use guests::Guests;
use tickets::Tickets;

pub(crate) const LONGEST_ID_BYTES: usize = 256;

/// What a client presents when it connects.
#[derive(Clone)]
#[non_exhaustive]
pub struct Credentials {
    /// Whatever your login gave it.
    pub token: String,
    /// The display name that it asks for. It may be empty.
    pub name: String,
    /// Where it is, behind any trusted proxies. A mounted router knows that only if its application
    /// gives it `ConnectInfo<SocketAddr>`.
    pub address: Option<IpAddr>,
}

/// Why an authenticator gives no identity. The client is shown the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AuthError {
    /// The credentials are wrong. The client stops.
    #[error("{0}")]
    Denied(String),
    /// They could not be checked. The client tries again.
    #[error("{0}")]
    Unavailable(String),
    /// They were good once. The client asks its owner for a new token, and tries again.
    #[error("the token has expired")]
    Expired,
}

pub(crate) type Verdict = Pin<Box<dyn Future<Output = Result<Identity, AuthError>> + Send>>;

pub(crate) type Authenticator = Arc<dyn Fn(Credentials) -> Verdict + Send + Sync>;

/// Guests and a studio's own accounts, whichever of them a server has.
pub(crate) struct Gate {
    pub tickets: Tickets,
    guests: Option<Guests>,
    authenticator: Option<Authenticator>,
}

/// What a gate makes of some credentials.
pub(crate) enum Entry<'a> {
    Guest(Identity),
    /// They are nobody yet, and may be made a guest.
    Stranger(&'a Guests),
    Account(Verdict),
    /// With the only match that they may enter.
    Ticket(Identity, String),
}

impl Gate {
    pub fn new(has_guests: bool, authenticator: Option<Authenticator>, secret: &[u8; 32]) -> Gate {
        Gate {
            guests: has_guests.then(|| Guests::new(secret)),
            authenticator,
            tickets: Tickets::new(secret),
        }
    }

    pub fn has_guests(&self) -> bool {
        self.guests.is_some()
    }

    pub fn examine(&self, credentials: Credentials) -> Entry<'_> {
        let Credentials { token, name, .. } = &credentials;
        if token.starts_with(tickets::PREFIX) {
            let forged = || {
                Box::pin(std::future::ready(Err(AuthError::Denied(
                    "the join ticket is not this server's".into(),
                ))))
            };
            return self.tickets.read(token).map_or_else(
                || Entry::Account(forged()),
                |(identity, match_id)| Entry::Ticket(identity, match_id),
            );
        }
        // A studio's token that fails must say so, and never quietly make a guest.
        let is_for_guests =
            self.authenticator.is_none() || token.is_empty() || token.starts_with(guests::PREFIX);
        if let Some(guests) = self.guests.as_ref().filter(|_| is_for_guests) {
            return guests.recognise(token, name).map_or(Entry::Stranger(guests), Entry::Guest);
        }
        let (authenticator, has_guests) = (self.authenticator.clone(), self.has_guests());
        Entry::Account(Box::pin(async move {
            let closed = || AuthError::Denied("this server takes no guests".into());
            let identity = authenticator.ok_or_else(closed)?(credentials).await?;
            if !(1..=LONGEST_ID_BYTES).contains(&identity.id.len()) {
                return Err(AuthError::Denied(format!(
                    "an account's id must have 1 to {LONGEST_ID_BYTES} bytes"
                )));
            }
            if has_guests && identity.id.starts_with(guests::PREFIX) {
                return Err(AuthError::Denied(format!(
                    "only a guest's id can begin with `{}`",
                    guests::PREFIX
                )));
            }
            Ok(identity.with_clean_name(|| "Player".into()))
        }))
    }
}
