//! A game's source folder, and how it becomes a package.

mod cargo;
mod client;
mod declarations;
mod hazards;
mod settings;
mod target;
mod tool;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use xworld_host::package::{CLIENT_TABLES, MANIFEST, Manifest, SCHEMA, SERVER_TABLES, Store};
use xworld_shared::abi::Description;
use xworld_shared::schema::Protocol;
use xworld_shared::tables::{self, Compiled};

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

/// A game's compiled code.
pub struct Rules {
    /// What it was compiled from.
    pub sources: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// The game can describe itself, and check its tables, only on this machine.
    own_library: Vec<u8>,
    description: Description,
    /// By their paths in the package.
    libraries: Vec<(PathBuf, Vec<u8>)>,
    wasm: Vec<u8>,
}

impl Project {
    pub fn check_folder(dir: &Path) -> Result {
        cargo::manifest_in(dir).map(drop)
    }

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
        targets.iter().try_for_each(Target::check_tools)?;
        // Before anything slow is started.
        if self.settings.bundle.is_none() {
            Client::check(&self.dir)?;
        }
        let rules = self.compile(version, targets)?;
        // Before anything is written.
        self.settings.manifest(version, rules.description.ai)?;
        let tables = self.compile_tables(&rules)?;
        self.declare_types(&rules, out)?;
        self.bundle()?;

        let game_dir = out.join(game);
        fs::create_dir_all(&game_dir).map_err(cannot("create", &game_dir))?;
        let scratch = tempfile::tempdir_in(&game_dir).map_err(cannot("write in", &game_dir))?;
        let staged = scratch.path().join("package");
        self.assemble(&rules, &tables, version, &staged)?;
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(cannot("replace", &folder))?;
        }
        fs::rename(&staged, &folder).map_err(cannot("create", &folder))?;

        let [library, wasm] =
            [rules.own_library, rules.wasm].map(|bytes| report::size(bytes.len() as u64));
        report::status("Built", format!("`{}` (library {library}, wasm {wasm})", folder.display()));
        Ok(folder)
    }

    /// Cargo's own lock ends before we have read what it built.
    fn take_turn(&self, targets: &[Target]) -> Result<File> {
        let turn = lock(&self.krate.target_dir.join("xworld.lock"), "another `xworld build`")?;
        for side in targets.iter().map(Side::Server).chain([Side::Players]) {
            cargo::add_target_if_missing(&self.dir, side)?;
        }
        Ok(turn)
    }

    fn compile(&self, version: u32, targets: &[Target]) -> Result<Rules> {
        let _turn = self.take_turn(targets)?;
        let compile = |side, whom: &str| {
            report::status("Building", format!("{} version {version} for {whom}", self.game_id()));
            self.krate.compile(side, version)
        };
        let own = Target::own();
        let own = targets.iter().find(|target| target.triple == own.triple).unwrap_or(&own);
        let own_path = compile(Side::Server(own), "the server")?;
        let mut rules = self.read_rules(&own_path, || compile(Side::Players, "players"))?;
        for target in targets {
            let path = if target == own {
                own_path.clone()
            } else {
                compile(Side::Server(target), &target.triple)?
            };
            rules.libraries.push(read_library(target, &path)?);
        }
        Ok(rules)
    }

    /// For `xworld dev`.
    pub fn compile_quickly(&self, version: u32) -> Result<Rules> {
        let _turn = self.take_turn(&[])?;
        let library = self.krate.compile_quickly(Side::Server(&Target::own()), version)?;
        let wasm = || self.krate.compile_quickly(Side::Players, version);
        let libraries = vec![read_library(&Target::own(), &library)?];
        Ok(Rules { libraries, ..self.read_rules(&library, wasm)? })
    }

    fn read_rules(&self, library: &Path, wasm: impl FnOnce() -> Result<PathBuf>) -> Result<Rules> {
        let own_library = fs::read(library).map_err(cannot("read", library))?;
        let description =
            xworld_host::describe(&own_library, Manifest::ENTRY).map_err(|error| {
                Failure::from(error).context(format!("`{}` does not load", self.game_id()))
            })?;
        let wasm = wasm()?;
        // What only the server compiles is the AI, which may do as it likes.
        let warnings = self.find_hazards(&cargo::sources_of(&wasm));
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        let (sources, wasm) =
            (cargo::sources_of(library), fs::read(&wasm).map_err(cannot("read", &wasm))?);
        Ok(Rules { sources, warnings, own_library, description, libraries: Vec::new(), wasm })
    }

    fn find_hazards(&self, sources: &[PathBuf]) -> Vec<String> {
        let home = std::path::absolute(&self.dir).unwrap_or_default();
        let is_own = |path: &&PathBuf| {
            path.extension().is_some_and(|extension| extension == "rs")
                && !self
                    .krate
                    .sdk_dir
                    .iter()
                    .chain([&self.krate.target_dir])
                    .any(|dir| path.starts_with(dir))
                && !path.ends_with("build.rs")
        };
        let find = |path: &PathBuf| {
            let name = path.strip_prefix(&home).unwrap_or(path).display().to_string();
            hazards::find(&name, &fs::read_to_string(path).unwrap_or_default())
        };
        sources.iter().filter(is_own).flat_map(find).collect()
    }

    /// Of its path dependencies' folders and `sources`, those that are not in the game's folder.
    pub fn outside(&self, sources: &[PathBuf]) -> Vec<PathBuf> {
        let home = std::path::absolute(&self.dir).unwrap_or_default();
        let is_outside =
            |path: &&PathBuf| !path.starts_with(&home) && !path.starts_with(&self.krate.target_dir);
        self.krate.dependency_dirs.iter().chain(sources).filter(is_outside).cloned().collect()
    }

    pub fn compile_tables(&self, rules: &Rules) -> Result<Compiled> {
        let found =
            tables::files::read(&self.dir, &rules.description.tables).map_err(Failure::new)?;
        for place in found.unused {
            report::status(
                "Skipping",
                format!("{place}: it is no `.csv` or `.xlsx` of a table that `export!` names"),
            );
        }
        if found.sheets.is_empty() {
            return Ok(Compiled::default());
        }
        Ok(xworld_host::compile_tables(&rules.own_library, Manifest::ENTRY, found.sheets)?)
    }

    /// Writes `<out>/<gameId>.d.ts`, and says whether that has changed.
    pub fn declare_types(&self, rules: &Rules, out: &Path) -> Result<bool> {
        let (path, text) = (
            out.join(format!("{}.d.ts", self.game_id())),
            declarations::write(&rules.description.protocol),
        );
        let is_new = !fs::read(&path).is_ok_and(|old| old == text.as_bytes());
        if is_new { write_file(&path, text.as_bytes()).map(|()| true) } else { Ok(false) }
    }

    pub fn bundle(&self) -> Result {
        let Some(line) = &self.settings.bundle else { return Ok(()) };
        report::status("Bundling", format!("with `{line}`"));
        tool::bundle(line, &self.dir)
    }

    /// Writes a package's files into a new folder.
    pub fn assemble(
        &self,
        rules: &Rules,
        tables: &Compiled,
        version: u32,
        folder: &Path,
    ) -> Result {
        let client = Client::find(&self.dir)?;
        let mut manifest = self.settings.manifest(version, rules.description.ai)?;
        manifest.server_assembly = self.krate.library_name.clone();
        manifest.icon = client.icon();
        for (path, library) in &rules.libraries {
            write_file(&folder.join(path), library)?;
        }
        for (path, bytes) in
            [(CLIENT_TABLES, &tables.for_everyone), (SERVER_TABLES, &tables.for_the_server)]
        {
            if !bytes.is_empty() {
                write_file(&folder.join(path), bytes)?;
            }
        }
        write_file(&folder.join(&manifest.client_wasm), &rules.wasm)?;
        write_file(&folder.join(MANIFEST), manifest.to_json().as_bytes())?;
        let row_ids = tables::shared_ids(&tables.for_everyone);
        let protocol = Protocol { row_ids, ..rules.description.protocol.clone() };
        write_file(&folder.join(SCHEMA), &serde_json::to_vec(&protocol)?)?;
        client.copy_into(folder)
    }
}

fn read_library(target: &Target, path: &Path) -> Result<(PathBuf, Vec<u8>)> {
    let name = path.file_name().expect("cargo names a file");
    Ok((
        Path::new("server").join(&target.triple).join(name),
        fs::read(path).map_err(cannot("read", path))?,
    ))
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
