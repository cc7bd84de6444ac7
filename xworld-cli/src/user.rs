//! What belongs to the person running the command: their folders, their key, and whom they trust.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use xworld_host::package::{KeyError, PublicKey, SigningKey, TrustedKeys, is_game_id};

use crate::failure::{Failure, Result, cannot};
use crate::report;

pub const KEY_VARIABLE: &str = "XWORLD_SIGNING_KEY";

/// The `--trust` flag.
#[derive(clap::Args, Default)]
pub struct TrustArgs {
    /// Also trust packages signed with this public key, or with FILE.pub:GAME only that game's
    #[arg(long = "trust", value_name = "FILE.pub")]
    files: Vec<PathBuf>,
}

impl TrustArgs {
    /// The named keys, and the user's own if they have one.
    pub fn keys(&self) -> Result<TrustedKeys> {
        let mut keys = TrustedKeys::default();
        for file in &self.files {
            match file.to_str().and_then(|text| text.rsplit_once(':')) {
                Some((path, game)) if is_game_id(game) && !file.exists() => {
                    keys.insert_for(PublicKey::load(path)?, game)
                }
                _ => keys.insert(PublicKey::load(file)?),
            }
        }
        key_in_environment()?.into_iter().for_each(|key| keys.insert(key.public_key()));
        // A service account may have no home, and so no key.
        if let Some(own) = key_path().ok().filter(|path| path.exists()) {
            keys.insert(load_own_key(&own)?.public_key());
        }
        Ok(keys)
    }
}

/// The `--key` flag.
#[derive(clap::Args, Default)]
pub struct KeyArgs {
    /// The private key to sign with [default: the text of XWORLD_SIGNING_KEY, or else your own]
    #[arg(long = "key", value_name = "FILE")]
    file: Option<PathBuf>,
}

impl KeyArgs {
    /// The key that the flag or else the variable gives, if either does.
    pub fn named(&self) -> Result<Option<SigningKey>> {
        self.file.as_ref().map_or_else(key_in_environment, |file| Ok(Some(SigningKey::load(file)?)))
    }

    /// The named key, or else the user's own, which the first signing makes.
    pub fn signing_key(&self) -> Result<SigningKey> {
        if let Some(key) = self.named()? {
            return Ok(key);
        }
        let path = key_path()?;
        if !path.exists() {
            match create_key(&path) {
                Ok(()) => report::status("Created", format!("your key `{}`", path.display())),
                // Another command made it in the meantime.
                Err(_) if path.exists() => {}
                Err(failure) => return Err(failure),
            }
        }
        load_own_key(&path)
    }
}

fn key_in_environment() -> Result<Option<SigningKey>> {
    let Some(text) = env::var_os(KEY_VARIABLE) else { return Ok(None) };
    // Stores of secrets turn line breaks into spaces, into `\n`, or into nothing.
    let text = text.to_string_lossy().replace("\\r", " ").replace("\\n", " ");
    let base64: String =
        text.split("-----").nth(2).unwrap_or_default().split_whitespace().collect();
    let key = SigningKey::from_pem(&format!(
        "-----BEGIN PRIVATE KEY-----\n{base64}\n-----END PRIVATE KEY-----"
    ));
    // Even if it is empty, as a secret that CI withholds is: a new key would then sign the release.
    key.map(Some).ok_or_else(|| {
        Failure::new(format!(
            "`{KEY_VARIABLE}` is not an Ed25519 private key in unencrypted PKCS#8 PEM"
        ))
        .hint("set it to the text of the file that `xworld keygen` wrote, or unset it")
    })
}

fn load_own_key(path: &Path) -> Result<SigningKey> {
    SigningKey::load(path).map_err(|error| {
        Failure::from(error).hint("restore that file, or move it away and run `xworld keygen`")
    })
}

/// Writes a new key to `path` and its public half beside it. Neither file may exist.
pub fn create_key(path: &Path) -> Result {
    let public = public_key_path(path);
    if let Some(taken) = [path, &public].into_iter().find(|file| file.exists()) {
        return Err(KeyError::Exists { path: taken.into() }.into());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(cannot("create", folder))?;
    }
    let key = SigningKey::generate()?;
    key.save(path)?;
    Ok(key.public_key().save(public)?)
}

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)
        .map_err(|error| Failure::new(format!("cannot make a secret: {error}")))?;
    Ok(hex::encode(bytes))
}

/// Writes a line that only this user can read.
pub fn save_secret(path: &Path, secret: &str) -> Result {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path);
    file.and_then(|mut file| writeln!(file, "{secret}")).map_err(cannot("write", path))
}

pub fn public_key_path(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

/// Where the user's own key is, or would be.
pub fn key_path() -> Result<PathBuf> {
    Ok(own_dir("XWORLD_CONFIG_DIR", dirs::config_dir())?.join("signing.key"))
}

/// Where `xworld demo` builds and serves. All of it can be made again.
pub fn demo_dir() -> Result<PathBuf> {
    Ok(own_dir("XWORLD_CACHE_DIR", dirs::cache_dir())?.join("demo"))
}

fn own_dir(variable: &str, usual_parent: Option<PathBuf>) -> Result<PathBuf> {
    let chosen = env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    chosen.or(usual_parent.map(|parent| parent.join("xworld"))).ok_or_else(|| {
        Failure::new("cannot find your home folder").hint(format!("set `{variable}` to a folder"))
    })
}
