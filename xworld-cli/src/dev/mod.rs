//! Rebuilding a game as it is saved, with only the steps that each change needs.

mod lan;
mod watcher;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use xworld_host::Registry;
use xworld_host::package::{self, Package, SigningKey, TrustedKeys};
use xworld_host::playground::{Build, Playground};
use xworld_shared::tables::Compiled;
use xworld_shared::tables::files::FOLDER as TABLES_DIR;

pub use self::lan::Lan;
use self::watcher::Watcher;
use crate::failure::Result;
use crate::project::{DIST_DIR, Project, Rules};
use crate::report;

const VERSION: u32 = 1;

pub struct Builder {
    playground: Playground,
    /// It lasts only as long as this command, so no server trusts what it signs.
    key: SigningKey,
    packages: PathBuf,
    /// What is still good from earlier builds.
    compiled: Option<(Project, Rules)>,
    tables: Option<Compiled>,
    is_bundled: bool,
    /// The package that is running: its folder's number, and its digest.
    offered: (u32, [u8; 32]),
    /// Files and folders outside the game's own that it is compiled from.
    outside: BTreeSet<PathBuf>,
}

impl Builder {
    pub fn new(playground: Playground, packages: PathBuf) -> Result<Builder> {
        let (compiled, tables, is_bundled, offered, outside) = Default::default();
        Ok(Builder {
            playground,
            key: SigningKey::generate()?,
            packages,
            compiled,
            tables,
            is_bundled,
            offered,
            outside,
        })
    }

    pub fn watch(mut self) {
        let mut watcher = Watcher::new();
        loop {
            self.playground.tell(Build::Running);
            let started = Instant::now();
            let outcome = match self.build() {
                Ok(warnings) => {
                    report::status("Ready", format!("in {:.2} s", started.elapsed().as_secs_f64()));
                    Build::Done(warnings)
                }
                Err(failure) => {
                    eprintln!("{failure}");
                    Build::Failed(failure.in_full())
                }
            };
            self.playground.tell(outcome);
            watcher.also_watch(&self.outside);
            watcher.wait().iter().for_each(|path| self.forget_what_used(path));
        }
    }

    fn forget_what_used(&mut self, path: &Path) {
        let is_rust = path
            .extension()
            .is_some_and(|extension| ["rs", "toml", "lock"].iter().any(|own| extension == *own));
        let is_source = |(_, rules): &(_, Rules)| {
            std::path::absolute(path).is_ok_and(|path| rules.sources.contains(&path))
        };
        if is_rust || self.compiled.as_ref().is_some_and(is_source) {
            (self.compiled, self.tables) = (None, None);
            self.is_bundled &= path.extension().is_some_and(|extension| extension == "rs");
        } else if path.starts_with(TABLES_DIR) {
            self.tables = None;
        } else if !path.starts_with("client") {
            self.is_bundled = false;
        }
    }

    /// Gives its warnings.
    fn build(&mut self) -> Result<String> {
        let (project, rules) = match &mut self.compiled {
            Some(compiled) => compiled,
            none => {
                let project = Project::open(Path::new("."))?;
                // A dependency may be what does not compile.
                self.outside.extend(project.outside(&[]));
                let rules = project.compile_quickly(VERSION)?;
                self.is_bundled &= !project.declare_types(&rules, Path::new(DIST_DIR))?;
                self.outside.extend(project.outside(&rules.sources));
                none.insert((project, rules))
            }
        };
        let tables = match &mut self.tables {
            Some(tables) => tables,
            none => none.insert(project.compile_tables(rules)?),
        };
        if !self.is_bundled {
            project.bundle()?;
            self.is_bundled = true;
        }

        // The running package's files are still being served, so two folders take turns.
        let number = 1 - self.offered.0;
        let folder = self.packages.join(number.to_string());
        fs::remove_dir_all(&folder).ok();
        project.assemble(rules, tables, VERSION, &folder)?;
        package::sign_folder(&folder, &self.key)?;
        let trusted = TrustedKeys::from_iter([self.key.public_key()]);
        let package = Package::open_folder(&folder, &trusted)?;
        if package.digest() != self.offered.1 {
            let digest = package.digest();
            self.playground.offer(Registry::new(trusted).open(package)?);
            self.offered = (number, digest);
        }
        Ok(rules.warnings.join("\n"))
    }
}
