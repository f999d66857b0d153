//! What the client does in the `sep-2640-*` scenarios.

use anyhow::{Context, Result, bail, ensure};
use mcp_client::Client;
use mcp_client::skills::{Error, Skill, Skills};

pub(crate) async fn list(client: &Client) -> Result<()> {
    ensure!(!Skills::new(client)?.list().await?.is_empty(), "the server lists no skill");
    Ok(())
}

/// Uses a skill as a host would, and passes only if that is refused for the `expected` reason.
pub(crate) async fn refuse(client: &Client, expected: fn(&Error) -> bool) -> Result<()> {
    let skills = Skills::new(client)?;
    let skill = skills.list().await?.into_iter().next().context("the server lists no skill")?;
    match read_all(&skills, skill).await {
        Ok(()) => bail!("the altered skill was accepted"),
        Err(error) if expected(&error) => Ok(()),
        Err(error) => Err(error).context("the skill was refused for another reason"),
    }
}

async fn read_all(skills: &Skills, skill: Skill) -> Result<(), Error> {
    let loaded = skills.load(skill).await?;
    let entry = loaded.entry();
    for file in entry.resources.files().into_iter().flatten().filter(|file| file.uri != entry.uri) {
        loaded.read(&file.uri).await?;
    }
    Ok(())
}
