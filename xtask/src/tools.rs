//! Finds other programs, or installs them under `target/tools`.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{process, workspace};

pub(crate) fn folder(name: &str) -> PathBuf {
    workspace::target().join("tools").join(name)
}

/// Looks on `PATH`, and where Debian and `.ci/run` put servers.
pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into(), folder("debian/usr/sbin")]);
    folders.map(|it| it.join(format!("{program}{EXE_SUFFIX}"))).find(|path| path.is_file())
}

/// A program that has to be there.
pub(crate) fn require(program: &str, package: &str) -> Result<PathBuf> {
    find(program).with_context(|| {
        format!("{program} is missing; on Debian, run `apt-get install {package}`")
    })
}

/// Installs packages of conda-forge in a folder, beside any that are there.
pub(crate) fn install_from_conda(prefix: &Path, packages: &[&str]) -> Result<()> {
    install_with(Command::new("micromamba"), prefix, packages)
}

/// As [`install_from_conda`], with the packages' builds for Windows.
pub(crate) fn install_for_windows(prefix: &Path, packages: &[&str]) -> Result<()> {
    let mut micromamba = Command::new("micromamba");
    micromamba.env("CONDA_SUBDIR", "win-64");
    install_with(micromamba, prefix, packages)
}

fn install_with(mut micromamba: Command, prefix: &Path, packages: &[&str]) -> Result<()> {
    eprintln!("Installing {} in {}", packages.join(" and "), prefix.display());
    let verb = if prefix.join("conda-meta").is_dir() { "install" } else { "create" };
    micromamba.args([verb, "--yes", "--override-channels", "--prefix"]);
    process::output(micromamba.arg(prefix).args(["--channel", "conda-forge"]).args(packages))?;
    Ok(())
}

/// The program of a crate at an exact version: the one on `PATH`, or else one that is built here.
pub(crate) fn from_crate(package: &str, version: &str) -> Result<PathBuf> {
    let is_right = |path: &PathBuf| {
        let said = process::output(Command::new(path).arg("--version"));
        said.is_ok_and(|said| said.split_whitespace().any(|word| word == version))
    };
    let root = folder(package);
    let ours = root.join(format!("bin/{package}{EXE_SUFFIX}"));
    if let Some(found) = find(package).into_iter().chain([ours.clone()]).find(is_right) {
        return Ok(found);
    }
    eprintln!("Building {package} {version} in {}", root.display());
    // These tools run for seconds, so optimizing them would cost far more than it saves.
    let mut install = workspace::cargo();
    install.args(["install", "--locked", "--debug", "--force", "--version", version, package]);
    install.arg("--root").arg(&root).env_remove("CARGO_TARGET_DIR");
    for setting in ["opt-level=0", "debug=false", "debug-assertions=false", "overflow-checks=false"]
    {
        // A manifest may have settings of its own for its dependencies.
        for scope in ["profile.dev", "profile.dev.package.\"*\""] {
            install.arg("--config").arg(format!("{scope}.{setting}"));
        }
    }
    process::output(&mut install)?;
    Ok(ours)
}
