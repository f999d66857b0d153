//! `mcp new`. `cargo xtask package` builds and runs the project that it makes.

use std::fs;

use serde_json::json;

use crate::run::{Ended, MCP, mcp, start};

fn file(ended: &Ended, path: &str) -> String {
    ended.ok();
    fs::read_to_string(ended.folder.path().join(path)).unwrap()
}

#[tokio::test]
async fn a_project_has_its_name_and_the_url_in_every_place() {
    let ended = mcp(&["new", "my-notes/", "--git", "git@example.com:team/sdk.git"]).await;
    let manifest = file(&ended, "my-notes/Cargo.toml");
    assert_eq!(manifest.matches(r#"git = "ssh://git@example.com/team/sdk.git""#).count(), 2);
    for name in ["Cargo.toml", "README.md", "Dockerfile", "server.json", "manifest.json"] {
        let text = file(&ended, &format!("my-notes/{name}"));
        assert!(text.contains("my-notes") && !text.contains("{{"), "{text}");
    }
}

#[tokio::test]
async fn a_bad_name_or_url_makes_nothing() {
    for (name, url, why) in [
        ("My Notes", "https://example.com/sdk", "lower-case letters"),
        ("fn", "https://example.com/sdk", "keyword"),
        ("mcp", "https://example.com/sdk", "over this command"),
        ("notes", "example.com/sdk", "write a git URL"),
        ("notes", "localhost:/srv/sdk.git", "write a git URL"),
    ] {
        let ended = mcp(&["new", name, "--git", url]).await;
        ended.fails(2, why);
        assert_eq!(fs::read_dir(&ended.folder).unwrap().count(), 0);
    }
    mcp(&["new", "notes"]).await.fails(2, "`--git URL`");
}

#[tokio::test]
async fn a_token_in_the_url_is_left_out() {
    for url in ["https://ann:s3cret@example.com/sdk", "https://s3cret@example.com/sdk"] {
        let manifest = file(&mcp(&["new", "notes", "--git", url]).await, "notes/Cargo.toml");
        assert_eq!(manifest.matches(r#"git = "https://example.com/sdk""#).count(), 2, "{manifest}");
    }
}

#[tokio::test]
async fn a_clash_in_the_workspace_is_reported() {
    let outer = tempfile::tempdir().unwrap();
    fs::write(outer.path().join("Cargo.toml"), "[workspace]\nresolver = \"3\"").unwrap();
    for (path, clashes) in [("one/notes", false), ("two/notes", true)] {
        let folder = outer.path().join(path);
        let ended =
            mcp(&["new", folder.to_str().unwrap(), "--git", "https://example.com/sdk"]).await;
        assert_eq!(
            ended.stderr.contains("two packages named `notes`"),
            clashes,
            "{}",
            ended.stderr
        );
    }
}

#[tokio::test]
async fn a_folder_that_exists_is_left_alone() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("notes");
    fs::create_dir(&folder).unwrap();
    let ended = mcp(&["new", folder.to_str().unwrap(), "--git", "https://example.com/sdk"]).await;
    ended.fails(2, "exists already");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[tokio::test]
async fn the_url_defaults_to_where_the_command_was_installed_from_without_its_token() {
    let root = tempfile::tempdir_in(std::path::Path::new(MCP).parent().unwrap()).unwrap();
    let program = root.path().join(format!("bin/mcp{}", std::env::consts::EXE_SUFFIX));
    fs::create_dir(root.path().join("bin")).unwrap();
    fs::hard_link(MCP, &program).unwrap();
    let source = "git+https://ann:token@example.com/sdk?branch=release%2F2#0123abc";
    let installs = json!({format!("mcp-cli {} ({source})", env!("CARGO_PKG_VERSION")): {}});
    fs::write(root.path().join(".crates2.json"), json!({"installs": installs}).to_string())
        .unwrap();
    let ended = start(program.to_str().unwrap(), &["new", "notes"]).end().await;
    let manifest = file(&ended, "notes/Cargo.toml");
    assert!(
        manifest.contains(r#"{ git = "https://example.com/sdk", branch = "release/2","#),
        "{manifest}"
    );
}
