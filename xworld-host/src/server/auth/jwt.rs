//! JSON Web Tokens (RFC 7519), signed with HS256 or EdDSA.
//!
//! The server's keys decide how a token may be checked, never the token. The signature is checked
//! before any claim is read.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use sha2::Sha256;
use xworld_shared::Json;

use super::{AuthError, Credentials, Identity};
use crate::package::PublicKey;

/// RFC 7518 asks for a key as long as the hash.
const SHORTEST_SECRET_BYTES: usize = 32;
/// For clocks that disagree.
const LEEWAY_SECONDS: f64 = 60.0;
/// An expiry past the year 5000 is one in milliseconds, and would make the token last for ever.
const LATEST_EXPIRY_SECONDS: f64 = 1e11;
const LONGEST_HEADER_BYTES: usize = 2048;

/// Signs players in by tokens from your own login.
///
/// A token needs `sub` (the account), `exp` and `aud`. Its `name`, if it has one, replaces the name
/// that the client asks for, and its `attributes` reach the game.
///
/// ```
/// use xworld_host::server::{Jwt, Server};
///
/// let jwt = Jwt::new("my-games").secret(b"at least thirty-two random bytes")?;
/// let builder = Server::builder("games", "data").jwt(jwt);
/// # Ok::<(), xworld_host::server::JwtError>(())
/// ```
#[derive(Clone)]
pub struct Jwt {
    audience: String,
    issuer: Option<String>,
    secrets: Vec<Hmac<Sha256>>,
    keys: Vec<PublicKey>,
}

/// A secret that could be guessed from any token that it has signed.
#[derive(Debug, thiserror::Error)]
#[error("an HS256 secret needs at least {SHORTEST_SECRET_BYTES} bytes, and this one has {0}")]
pub struct JwtError(usize);

#[derive(Deserialize)]
struct Header {
    alg: String,
    crit: Option<IgnoredAny>,
}

impl Jwt {
    /// Accepts tokens whose `aud` names `audience`. Give it at least one key.
    pub fn new(audience: impl Into<String>) -> Jwt {
        Jwt { audience: audience.into(), issuer: None, secrets: Vec::new(), keys: Vec::new() }
    }

    /// Accepts HS256 with this secret. Add a second while you change from one to another.
    pub fn secret(mut self, secret: impl AsRef<[u8]>) -> Result<Jwt, JwtError> {
        let secret = secret.as_ref();
        let mac =
            Hmac::new_from_slice(secret).ok().filter(|_| secret.len() >= SHORTEST_SECRET_BYTES);
        self.secrets.push(mac.ok_or(JwtError(secret.len()))?);
        Ok(self)
    }

    /// Accepts EdDSA with this Ed25519 key. There can be several.
    pub fn public_key(mut self, key: PublicKey) -> Jwt {
        self.keys.push(key);
        self
    }

    /// Also requires this `iss`.
    pub fn issuer(self, issuer: impl Into<String>) -> Jwt {
        Jwt { issuer: Some(issuer.into()), ..self }
    }

    /// The player that a token names. An authenticator of your own can call this, and add to it.
    pub fn verify(&self, credentials: &Credentials) -> Result<Identity, AuthError> {
        self.verify_at(&credentials.token, &credentials.name, crate::unix_time_ms() as f64 / 1000.0)
    }

    fn verify_at(&self, token: &str, name: &str, now_seconds: f64) -> Result<Identity, AuthError> {
        let claims = self.signed_claims(token).map_err(denied)?;
        let has_audience = match &claims["aud"] {
            Value::Array(all) => all.iter().any(|one| *one == self.audience),
            one => *one == self.audience,
        };
        if !has_audience {
            return Err(denied("has an `aud` that does not name this server"));
        }
        if self.issuer.as_ref().is_some_and(|issuer| claims["iss"] != *issuer) {
            return Err(denied("has an `iss` that this server does not accept"));
        }
        let expiry = claims["exp"].as_f64().filter(|expiry| *expiry < LATEST_EXPIRY_SECONDS);
        if expiry.ok_or_else(|| denied("needs an `exp`, in seconds since 1970"))? + LEEWAY_SECONDS
            <= now_seconds
        {
            return Err(AuthError::Expired);
        }
        if !claims["nbf"].is_null()
            && claims["nbf"].as_f64().is_none_or(|start| start - LEEWAY_SECONDS > now_seconds)
        {
            return Err(denied("is not valid yet, by its `nbf`"));
        }
        let id = match &claims["sub"] {
            Value::String(id) => id.clone(),
            // Against the standard, but a database's row number is what many logins put there.
            Value::Number(id) if !id.is_f64() => id.to_string(),
            _ => return Err(denied("needs a `sub` that names the account")),
        };
        let identity = Identity::new(id, claims["name"].as_str().unwrap_or(name));
        Ok(identity.with_attributes(Json::new(&claims["attributes"]).unwrap_or_default()))
    }

    fn signed_claims(&self, token: &str) -> Result<Value, &'static str> {
        const MALFORMED: &str = "is no JWT";
        if token.is_empty() {
            return Err("is missing: sign in first");
        }
        let decode = |part: &str| URL_SAFE_NO_PAD.decode(part).map_err(|_| MALFORMED);
        let (signed, signature) = token.trim().rsplit_once('.').ok_or(MALFORMED)?;
        let (header, claims) = signed
            .split_once('.')
            .filter(|(header, _)| header.len() <= LONGEST_HEADER_BYTES)
            .ok_or(MALFORMED)?;
        let header: Header = serde_json::from_slice(&decode(header)?).map_err(|_| MALFORMED)?;
        let (signed, signature) = (signed.as_bytes(), decode(signature)?);
        let is_signed = match &*header.alg {
            _ if header.crit.is_some() => return Err("needs an extension that this server lacks"),
            "HS256" if !self.secrets.is_empty() => self
                .secrets
                .iter()
                .any(|mac| mac.clone().chain_update(signed).verify_slice(&signature).is_ok()),
            // The second is RFC 9864's name for the same.
            "EdDSA" | "Ed25519" if !self.keys.is_empty() => <[u8; 64]>::try_from(signature)
                .is_ok_and(|signature| {
                    self.keys.iter().any(|key| key.has_signed(signed, &signature))
                }),
            _ => return Err("has an `alg` for which this server has no key"),
        };
        if !is_signed {
            return Err("has a wrong signature");
        }
        serde_json::from_slice(&decode(claims)?).map_err(|_| MALFORMED)
    }
}

fn denied(fault: &str) -> AuthError {
    AuthError::Denied(format!("the token {fault}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::package::SigningKey;

    const SECRET: &[u8] = b"0123456789abcdef0123456789abcdef";

    fn token(header: Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
        let signed =
            [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(sign(signed.as_bytes())))
    }

    fn mac(secret: &[u8]) -> impl Fn(&[u8]) -> Vec<u8> {
        |signed| {
            Hmac::<Sha256>::new_from_slice(secret)
                .unwrap()
                .chain_update(signed)
                .finalize()
                .into_bytes()
                .to_vec()
        }
    }

    fn claims() -> Value {
        json!({"sub": "ann", "aud": "games", "iss": "login", "exp": 2000})
    }

    /// At 1,000 s, with one claim changed.
    fn verify_with(claim: &str, value: Value) -> Result<Identity, AuthError> {
        let mut claims = claims();
        claims[claim] = value;
        let jwt =
            Jwt::new("games").issuer("login").secret([7; 32]).unwrap().secret(SECRET).unwrap();
        jwt.verify_at(&token(json!({"alg": "HS256"}), &claims, mac(SECRET)), "Asked", 1000.0)
    }

    #[test]
    fn the_claims_make_the_player() {
        assert_eq!(verify_with("aud", json!(["mail", "games"])).unwrap().name, "Asked");
        assert_eq!(verify_with("name", json!("安")).unwrap().name, "安");
        assert_eq!(verify_with("sub", json!(42)).unwrap().id, "42");
        assert_eq!(
            verify_with("attributes", json!({"vip": true})).unwrap().attributes.as_str(),
            r#"{"vip":true}"#
        );
    }

    #[test]
    fn a_wrong_or_missing_claim_is_named() {
        for (claim, value) in [
            ("aud", json!("mail")),
            ("aud", json!(null)),
            ("iss", json!("other")),
            ("exp", json!(null)),
            ("exp", json!("2000")),
            ("exp", json!(1_800_000_000_000u64)),
            ("nbf", json!(1061)),
            ("sub", json!(null)),
        ] {
            let refusal = verify_with(claim, value).unwrap_err().to_string();
            assert!(refusal.contains(&format!("`{claim}`")), "{refusal}");
        }
    }

    #[test]
    fn a_token_expires_a_minute_late() {
        assert!(verify_with("exp", json!(940.5)).is_ok());
        assert_eq!(verify_with("exp", json!(940)), Err(AuthError::Expired));
    }

    #[test]
    fn a_token_cannot_choose_how_it_is_checked() {
        let (key, other) = (SigningKey::generate().unwrap(), SigningKey::generate().unwrap());
        let jwt = Jwt::new("games").public_key(key.public_key());
        let accepts = |token: String| jwt.verify_at(&token, "", 0.0).is_ok();
        assert!(accepts(token(json!({"alg": "EdDSA"}), &claims(), |bytes| key.sign(bytes).into())));
        assert!(!accepts(token(json!({"alg": "EdDSA"}), &claims(), |bytes| other
            .sign(bytes)
            .into())));
        assert!(!accepts(token(json!({"alg": "EdDSA", "crit": ["b64"]}), &claims(), |bytes| key
            .sign(bytes)
            .into())));
        assert!(!accepts(token(json!({"alg": "none"}), &claims(), |_| Vec::new())));
        assert!(!accepts(token(
            json!({"alg": "HS256"}),
            &claims(),
            mac(&key.public_key().to_bytes())
        )));
    }

    #[test]
    fn no_change_to_a_token_is_accepted() {
        let jwt = Jwt::new("games").secret(SECRET).unwrap();
        let token = token(json!({"alg": "HS256"}), &claims(), mac(SECRET));
        for at in 0..token.len() {
            let other = if &token[at..=at] == "A" { "B" } else { "A" };
            assert!(
                jwt.verify_at(&format!("{}{other}{}", &token[..at], &token[at + 1..]), "", 0.0)
                    .is_err()
            );
            assert!(jwt.verify_at(&token[..at], "", 0.0).is_err());
        }
        assert!(Jwt::new("games").secret("hunter2").is_err());
    }
}
