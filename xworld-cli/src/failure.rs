//! How a command fails: what went wrong and, where we know it, what to do next.

use std::error::Error;
use std::path::Path;
use std::{fmt, io};

use xworld_host::package::{KeyError, PackageError, ReleaseError};

use crate::admin::{AdminError, Cause};

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Displays as an `error:` line and a `hint:` line. Any error becomes one through `?`.
#[derive(Debug)]
pub struct Failure {
    message: String,
    hint: Option<String>,
    /// What a program has already printed about it.
    output: String,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, output: String::new() }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn after(self, output: String) -> Self {
        Self { output, ..self }
    }

    /// For someone who cannot see the terminal.
    pub fn in_full(&self) -> String {
        format!("{}\n\n{self}", self.output).trim().into()
    }

    /// Puts what was being done in front of the message.
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

/// For `map_err`: "cannot {action} `{path}`: {cause}".
pub fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |cause| Failure::new(format!("cannot {action} `{}`: {cause}", path.display()))
}

/// The hint for a setting that is not among those `known`.
pub fn suggestion(unknown: &str, known: &[&str]) -> String {
    let likeness = |known: &str| strsim::jaro(&unknown.to_lowercase(), known);
    let closest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match closest.filter(|known| likeness(known) > 0.75) {
        Some(known) => format!("did you mean `{known}`?"),
        None => format!("the settings are `{}`", known.join("`, `")),
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error: {}", self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let causes = || std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let mut message = error.to_string();
        for cause in causes().map(ToString::to_string) {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self { hint: causes().find_map(usual_hint).map(String::from), ..Self::new(message) }
    }
}

/// The libraries know nothing of commands and flags, so their errors get their hints here.
fn usual_hint(error: &(dyn Error + 'static)) -> Option<&'static str> {
    if let Some(error) = error.downcast_ref() {
        return package_hint(error);
    }
    if let Some(error) = error.downcast_ref() {
        return match error {
            ReleaseError::Package(error) => package_hint(error),
            error => release_hint(error.code()),
        };
    }
    if let Some(AdminError { cause, .. }) = error.downcast_ref() {
        return match cause {
            Cause::Refused(refusal) => release_hint(&refusal.code),
            Cause::Unreachable(_) => {
                Some("start a server with `xworld run`, or name one with `--server URL`")
            }
            Cause::Status(413) => {
                Some("a proxy in front of the server limits uploads: raise that limit")
            }
            Cause::Status(300..400) => Some("give the URL that this one redirects to"),
            _ => None,
        };
    }
    match error.downcast_ref()? {
        KeyError::Exists { .. } => Some("name another file with `xworld keygen --out FILE`"),
        KeyError::NotPrivate { .. } => Some("`--key` takes the file without `.pub`"),
        KeyError::NotPublic { .. } => Some("`--trust` takes the `.pub` file"),
        _ => None,
    }
}

/// By the code, which is all that a server's refusal has.
fn release_hint(code: &str) -> Option<&'static str> {
    Some(match code {
        "unauthorized" => {
            "set `XWORLD_ADMIN_TOKEN` to the server's token, which is `admin.token` in its data folder"
        }
        "untrusted" | "key-not-for-game" => {
            "sign with a key that the server trusts for this game, or start it with `--trust FILE.pub`"
        }
        "newer-framework" | "abi-mismatch" => "build the game with the XWorld that the server runs",
        "no-library" => "build for the server's machine with `--target TRIPLE`",
        "version-taken" => "a release never changes: `xworld publish` builds the next free version",
        "damaged" => "remove that folder, then publish again",
        "not-live" => "publish without `--live`: running matches then finish on their own version",
        "no-space" => "free some space there; `xworld clean GAME` deletes old versions",
        "no-canary" => "`xworld publish --channel canary` makes one",
        "unknown-version" | "nothing-earlier" => "`xworld releases GAME` lists its versions",
        "unknown-game" => "check its id, and name the games folder or the server with `--to`",
        _ => return None,
    })
}

fn package_hint(error: &PackageError) -> Option<&'static str> {
    Some(match error {
        PackageError::NotAPackage { .. } => "`xworld build` writes `dist/<gameId>/<version>`",
        PackageError::Unsigned | PackageError::MalformedSignature => "run `xworld sign` on it",
        PackageError::Untrusted { .. } => "pass the signer's public key with `--trust FILE.pub`",
        PackageError::Changed { .. }
        | PackageError::Missing { .. }
        | PackageError::Unlisted { .. } => {
            "get a fresh copy or, if the change is yours, run `xworld sign` on it again"
        }
        PackageError::Litter { .. } => "remove it from the package",
        PackageError::BadPath { .. } | PackageError::CaseClash { .. } => "rename the file",
        PackageError::NewerFramework { .. } => "update XWorld",
        PackageError::AbiMismatch { .. } => "build the game with the XWorld that will run it",
        PackageError::NoLibrary { .. } => "build for it with `--target TRIPLE`",
        _ => return None,
    })
}
