//! The checkout, and how commands are run in it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell};

use crate::cache::Cache;

pub struct Project {
    shell: Shell,
    pub root: &'static Path,
    pub cache: Cache,
}

impl Project {
    pub fn open() -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .context("xtask lies outside a workspace")?;
        let shell = Shell::new()?;
        shell.change_dir(root);
        Ok(Self { shell, root, cache: Cache::locate()? })
    }

    /// A command that runs at the root of the checkout, and is echoed first.
    pub fn command(&self, program: impl AsRef<Path>) -> Cmd<'_> {
        let mut command = self.shell.cmd(program);
        command.set_quiet(false);
        // `cargo run` describes this crate in these variables. Some build scripts watch them, so
        // a nested cargo that inherited them would rebuild everything above those crates.
        env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| {
                let name = name.to_string_lossy();
                name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
            })
            .fold(command, Cmd::env_remove)
    }

    /// Cargo, with arguments that hold no spaces.
    pub fn cargo(&self, args: &str) -> Cmd<'_> {
        self.command("cargo").args(args.split_whitespace())
    }

    /// Where cargo puts the binary `name` for `profile`.
    pub fn binary(&self, profile: &str, name: &str) -> PathBuf {
        let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
        self.root.join(target).join(profile).join(name)
    }
}

/// The binary that the user named in `variable`, if any.
pub fn chosen_binary(variable: &str) -> Result<Option<PathBuf>> {
    env::var_os(variable)
        .map(|path| {
            Path::new(&path)
                .canonicalize()
                .with_context(|| format!("{variable} names {}", path.display()))
        })
        .transpose()
}
