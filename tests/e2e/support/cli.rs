//! Running `xworld` as a user would, and building games with it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use tempfile::TempDir;

/// A user of their own: an empty working folder, and no key yet.
pub struct Cli {
    home: TempDir,
    dir: PathBuf,
}

impl Cli {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let dir = home.path().join("work");
        fs::create_dir(&dir).unwrap();
        Self { home, dir }
    }

    /// Changes the working folder.
    pub fn cd(&mut self, dir: impl AsRef<Path>) {
        self.dir.push(dir);
    }

    /// A path under the working folder.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("`{path}`: {error}"))
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    /// `xworld`, in this user's folders and ready for its arguments.
    ///
    /// Every game is compiled into one target folder, so that dependencies are compiled once. Cargo
    /// tells games apart there by name, so no two tests may give theirs the same one.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xworld"));
        command
            .current_dir(&self.dir)
            .env("XWORLD_CONFIG_DIR", self.home.path().join("config"))
            .env("XWORLD_CACHE_DIR", self.home.path().join("cache"))
            .env("CARGO_TARGET_DIR", scratch("game-target"))
            .env_remove("XWORLD_ADMIN_TOKEN");
        command
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        Output::of(self.command().args(args), true)
    }

    /// Runs a command that must fail with nothing on stdout, and returns its stderr.
    #[track_caller]
    pub fn fails(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
        let Output { stdout, stderr } = Output::of(self.command().args(args), false);
        assert_eq!(stdout, "");
        stderr
    }
}

/// What a command printed, with forward slashes on every system.
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end, and checks whether it succeeded.
    #[track_caller]
    pub fn of(command: &mut Command, succeeds: bool) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).replace(std::path::MAIN_SEPARATOR, "/"));
        assert_eq!(output.status.success(), succeeds, "{command:?}\n{stdout}\n{stderr}");
        Self { stdout, stderr }
    }
}

/// The package of the game in `game_dir`, such as `templates/rps`, signed by [`public_key`]'s owner.
///
/// Each is built once in a run and shared between tests: copy it before changing it.
pub fn package(game_dir: impl AsRef<Path>, version: u32) -> PathBuf {
    type Slot = Arc<OnceLock<PathBuf>>;
    static BUILT: Mutex<BTreeMap<(PathBuf, u32), Slot>> = Mutex::new(BTreeMap::new());

    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let game_dir = repository.join(game_dir);
    let slot = BUILT.lock().unwrap().entry((game_dir.clone(), version)).or_default().clone();
    let build = || {
        let out = scratch("packages").join(game_dir.file_name().unwrap());
        let mut cli = Cli::new();
        cli.cd(&game_dir);
        let built = cli.ok(["build", "--version", &version.to_string(), "--out", text(&out)]);
        let folder = built.stdout.trim_end();
        cli.ok(["sign", folder, "--key", text(&KEY)]);
        PathBuf::from(folder)
    };
    slot.get_or_init(build).clone()
}

/// The file to `--trust` for what [`package`] returns.
pub fn public_key() -> PathBuf {
    KEY.with_added_extension("pub")
}

/// A path as an argument among other strings.
pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// The private key that signs what [`package`] returns.
pub static KEY: LazyLock<PathBuf> = LazyLock::new(|| {
    let key = scratch("test.key");
    if !key.exists() {
        Cli::new().ok(["keygen", "--out", text(&key)]);
    }
    key
});

/// Lasts from one run to the next, until `cargo clean`.
fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}
