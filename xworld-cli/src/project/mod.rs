//! A game's source folder, and how it becomes a package.

mod cargo;
mod client;
mod settings;
mod target;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use xworld_host::package::{MANIFEST, Manifest, SCHEMA, Store};

use self::cargo::{Crate, Side};
use self::client::Client;
use self::settings::Settings;
pub use self::settings::title_of;
pub use self::target::{Target, TargetArgs};
use crate::failure::{Failure, Result, cannot};
use crate::report;

/// Where builds go by default.
pub const DIST_DIR: &str = "dist";
/// Where releases go, and are served from, by default.
pub const GAMES_DIR: &str = "games";

/// A game's crate, with its settings checked.
pub struct Project {
    dir: PathBuf,
    krate: Crate,
    settings: Settings,
}

impl Project {
    pub fn open(dir: &Path) -> Result<Self> {
        let krate = Crate::read(dir)?;
        let settings = Settings::read(&krate.name, krate.description.as_deref(), &krate.metadata)?;
        Ok(Self { dir: dir.into(), krate, settings })
    }

    pub fn game_id(&self) -> &str {
        self.settings.game_id()
    }

    /// Writes `<out>/<gameId>/<version>/`, yet to be listed and signed, and returns its path.
    ///
    /// A failed build leaves an earlier one as it was.
    pub fn build(&self, version: u32, targets: &[Target], out: &Path) -> Result<PathBuf> {
        let (game, builds) = (self.game_id(), Store::new(out));
        let folder = builds.path(game, version);
        check_replaceable(&builds, game, &folder)?;
        let client = Client::find(&self.dir)?;
        targets.iter().try_for_each(Target::check_tools)?;

        // Cargo's own lock ends before we have read what it built.
        let _turn = lock(&self.krate.target_dir.join("xworld.lock"), "another `xworld build`")?;
        for side in targets.iter().map(Side::Server).chain([Side::Players]) {
            cargo::add_target_if_missing(&self.dir, side)?;
        }
        report::status("Building", format!("{game} version {version} for the server"));
        let compile = |target| {
            let path = self.krate.compile(Side::Server(target), version)?;
            let bytes = fs::read(&path).map_err(cannot("read", &path))?;
            Ok::<_, Failure>((path, bytes))
        };
        // The game can describe itself only on this machine.
        let own = Target::own();
        let own = targets.iter().find(|target| target.triple == own.triple).unwrap_or(&own);
        let own_library = compile(own)?;
        let description = xworld_host::describe(&own_library.1, Manifest::ENTRY)
            .map_err(|error| Failure::from(error).context(format!("`{game}` does not load")))?;
        let mut manifest = self.settings.manifest(version, description.ai)?;
        manifest.server_assembly = self.krate.library_name.clone();
        manifest.icon = client.icon();
        report::status("Building", format!("{game} version {version} for players"));
        let wasm_path = self.krate.compile(Side::Players, version)?;
        let wasm = fs::read(&wasm_path).map_err(cannot("read", &wasm_path))?;

        let game_dir = out.join(game);
        fs::create_dir_all(&game_dir).map_err(cannot("create", &game_dir))?;
        let scratch = tempfile::tempdir_in(&game_dir).map_err(cannot("write in", &game_dir))?;
        let staged = scratch.path().join("package");
        for target in targets {
            let (path, library) = if target == own {
                own_library.clone()
            } else {
                report::status(
                    "Building",
                    format!("{game} version {version} for {}", target.triple),
                );
                compile(target)?
            };
            let name = path.file_name().expect("cargo names a file");
            write_file(&staged.join("server").join(&target.triple).join(name), &library)?;
        }
        write_file(&staged.join(&manifest.client_wasm), &wasm)?;
        write_file(&staged.join(MANIFEST), manifest.to_json().as_bytes())?;
        write_file(&staged.join(SCHEMA), &serde_json::to_vec(&description.protocol)?)?;
        client.copy_into(&staged)?;
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(cannot("replace", &folder))?;
        }
        fs::rename(&staged, &folder).map_err(cannot("create", &folder))?;

        let [library, wasm] = [own_library.1, wasm].map(|bytes| report::size(bytes.len() as u64));
        report::status("Built", format!("`{}` (library {library}, wasm {wasm})", folder.display()));
        Ok(folder)
    }
}

/// A build replaces an earlier build, but never a release or somebody's other files.
fn check_replaceable(builds: &Store, game: &str, folder: &Path) -> Result {
    let has_files = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
    let problem = if builds.has_published(game) {
        format!("`{}` holds published releases", builds.dir().display())
    } else if has_files && !folder.join(MANIFEST).exists() {
        format!("`{}` exists and is not an earlier build", folder.display())
    } else {
        return Ok(());
    };
    Err(Failure::new(problem).hint("build into another folder with `xworld build --out DIR`"))
}

/// Writes a file, and the folders above it.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result {
    create_parent(path)?;
    fs::write(path, bytes).map_err(cannot("write", path))
}

fn create_parent(path: &Path) -> Result {
    path.parent().map_or(Ok(()), |dir| fs::create_dir_all(dir).map_err(cannot("create", dir)))
}

/// Holds the lock at `path` until the file is dropped, and says so if it has to wait for `rival`.
pub fn lock(path: &Path, rival: &str) -> Result<File> {
    create_parent(path)?;
    let file = File::create(path).map_err(cannot("create", path))?;
    let locked = match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            report::status("Waiting", format!("for {rival}"));
            file.lock()
        }
        tried => tried.map_err(Into::into),
    };
    locked.map_err(cannot("lock", path))?;
    Ok(file)
}
