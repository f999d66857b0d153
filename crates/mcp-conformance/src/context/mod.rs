//! What the suite tells the fixture client about a scenario, in `MCP_CONFORMANCE_CONTEXT`.

mod scenarios;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use mcp_client::oauth::PrivateKey;
use serde_json::{Value, json};

pub use self::scenarios::*;

const VARIABLE: &str = "MCP_CONFORMANCE_CONTEXT";

impl Context {
    /// The context of this run, which is also checked against the schema. Every run of the suite
    /// thereby tests the schema with what the suite really sends.
    pub fn from_env(scenario: &str) -> Result<Self> {
        let text = std::env::var(VARIABLE).unwrap_or_default();
        let context = Self::parse(scenario, &text).with_context(|| format!("bad {VARIABLE}"))?;
        if let Self::ClientCredentialsJwt(client) = &context {
            client.private_key().with_context(|| format!("bad {VARIABLE}"))?;
        }
        if !matches!(context, Self::None) {
            validate(&text).with_context(|| format!("bad {VARIABLE}"))?;
        }
        Ok(context)
    }
}

/// Checks a context against the committed `context.schema.json`, as another SDK would.
pub fn validate(text: &str) -> Result<()> {
    let schema: Value = serde_json::from_str(include_str!("../../context.schema.json"))?;
    let context = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    let broken = |error| anyhow!("context.schema.json is no schema: {error}");
    compiler.add_resource("urn:context", schema).map_err(broken)?;
    let index = compiler.compile("urn:context", &mut schemas).map_err(broken)?;
    // The validator's own message would quote the context.
    ensure!(schemas.validate(&context, index).is_ok(), "it breaks context.schema.json");
    Ok(())
}

impl ClientCredentialsJwt {
    /// The key, from whichever field holds it.
    pub fn private_key(&self) -> Result<PrivateKey> {
        let key = match (&self.private_key_pem, &self.private_key_jwk) {
            (Some(pem), None) => PrivateKey::from_pem(&pem.0).context("`private_key_pem`")?,
            (None, Some(jwk)) => {
                PrivateKey::from_jwk(&json!(jwk.0).to_string()).context("`private_key_jwk`")?
            }
            _ => bail!("give one of `private_key_pem` and `private_key_jwk`"),
        };
        match &self.signing_algorithm {
            Some(algorithm) => key.algorithm(algorithm).context("`signing_algorithm`"),
            None => Ok(key),
        }
    }
}
