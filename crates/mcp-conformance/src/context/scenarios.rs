//! Each scenario's context as a type, with its parser and its schema.
//!
//! `cargo xtask codegen` compiles this file too, so it must use nothing of this workspace.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// Declares [`Context`], so that parsing and the schema come from one list of scenarios.
macro_rules! contexts {
    ($($name:literal => $config:ident,)*) => {
        /// The context of one scenario.
        #[derive(Debug)]
        pub enum Context {
            $(#[doc = concat!("`", $name, "`")] $config($config),)*
            /// A scenario that needs none.
            None,
        }

        impl Context {
            fn of(scenario: &str, config: Map<String, Value>, prefix: &str) -> Result<Self> {
                Ok(match scenario {
                    $($name => Self::$config(typed(config, prefix)?),)*
                    _ => Self::None,
                })
            }

            fn definitions(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
                vec![$(($name, $config::json_schema(generator)),)*]
            }
        }
    };
}

contexts! {
    "auth/client-credentials-basic" => ClientCredentialsBasic,
    "auth/client-credentials-jwt" => ClientCredentialsJwt,
    "auth/enterprise-managed-authorization" => EnterpriseManaged,
    "auth/pre-registration" => PreRegistration,
    "auth/wif-jwt-bearer" => WorkloadIdentity,
    "http-custom-headers" => CustomHeaders,
}

/// A machine client with a secret.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ClientCredentialsBasic {
    /// The client's id.
    pub client_id: String,
    /// The client's secret.
    pub client_secret: Secret<String>,
}

/// A machine client with a private key, which comes in one of two forms.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(extend("oneOf" = [
    { "required": ["private_key_pem"], "properties": { "private_key_pem": { "type": "string" } } },
    { "required": ["private_key_jwk"], "properties": { "private_key_jwk": { "type": "object" } } },
]))]
pub struct ClientCredentialsJwt {
    /// The client's id.
    pub client_id: String,
    /// The key as PKCS #8 PEM.
    pub private_key_pem: Option<Secret<String>>,
    /// The key as a JSON Web Key.
    pub private_key_jwk: Option<Secret<Map<String, Value>>>,
    /// The JWS algorithm, such as `ES256`. By default it follows from the key.
    pub signing_algorithm: Option<String>,
}

/// A user who has signed in to an identity provider.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct EnterpriseManaged {
    /// The client's id at the MCP server's authorization server.
    pub client_id: String,
    /// The client's secret there.
    pub client_secret: Secret<String>,
    /// The client's id at the identity provider.
    pub idp_client_id: String,
    /// The user's ID token.
    pub idp_id_token: Secret<String>,
    /// The identity provider's issuer.
    pub idp_issuer: String,
    /// The identity provider's token endpoint.
    pub idp_token_endpoint: String,
}

/// A client that was registered beforehand.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct PreRegistration {
    /// The client's id.
    pub client_id: String,
    /// The client's secret.
    pub client_secret: Secret<String>,
    /// The authorization server that it is registered with.
    pub issuer: Option<String>,
}

/// A workload with a JWT from its platform.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct WorkloadIdentity {
    /// The client's id.
    pub client_id: String,
    /// The JWT to present.
    pub valid_jwt: Secret<String>,
    /// A JWT for another audience, which would be refused.
    pub wrong_audience_jwt: Option<Secret<String>>,
    /// An expired JWT, which would be refused.
    pub expired_jwt: Option<Secret<String>>,
}

/// Calls whose arguments go into headers.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CustomHeaders {
    /// The calls to make, in order.
    pub tool_calls: Vec<ToolCall>,
}

/// A call for the client to make.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    pub arguments: Map<String, Value>,
}

/// A value that `Debug` does not show.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Secret<T>(pub T);

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

impl<T: JsonSchema> JsonSchema for Secret<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

impl Context {
    /// Reads the flat form, `{"name": …, …}`, or the envelope, `{"scenario": …, "config": {…}}`.
    ///
    /// An error names the field at fault, and quotes no value.
    pub fn parse(scenario: &str, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Self::of(scenario, Map::new(), "");
        }
        let value = serde_json::from_str(text).map_err(|error| anyhow!("not JSON: {error}"))?;
        let Value::Object(mut fields) = value else { bail!("not a JSON object") };
        let tag = if fields.contains_key("scenario") { "scenario" } else { "name" };
        let named = fields.get(tag).with_context(|| format!("missing field `{tag}`"))?;
        ensure!(named == scenario, "`{tag}` is not {scenario}");
        if tag == "name" {
            return Self::of(scenario, fields, "");
        }
        match fields.remove("config").unwrap_or_else(|| json!({})) {
            Value::Object(config) => Self::of(scenario, config, "config."),
            _ => bail!("`config` is not an object"),
        }
    }

    /// The JSON Schema of both forms, with one definition for each scenario.
    pub fn schema() -> Schema {
        let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        let (mut definitions, mut forms) = (Map::new(), Vec::new());
        for (scenario, definition) in Self::definitions(&mut settings.into_generator()) {
            let key = scenario.replace('/', ".");
            let reference = format!("#/$defs/{key}");
            definitions.insert(key, definition.into());
            forms.push(json!({
                "$ref": reference,
                "required": ["name"],
                "properties": { "name": { "const": scenario } },
            }));
            forms.push(json!({
                "required": ["scenario", "config"],
                "properties": {
                    "scenario": { "const": scenario },
                    "serverUrl": { "type": "string" },
                    "config": { "$ref": reference },
                },
            }));
        }
        json_schema!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "MCP_CONFORMANCE_CONTEXT",
            "description": "A scenario's context, flat or in an envelope.",
            "type": "object",
            "anyOf": forms,
            "$defs": definitions,
        })
    }
}

fn typed<T: DeserializeOwned>(config: Map<String, Value>, prefix: &str) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(config)).map_err(|error| {
        // serde's own message would quote a value of the wrong type.
        let (field, message) = (error.path(), error.inner().to_string());
        match (message.strip_prefix("missing field `"), message.rsplit_once(", expected ")) {
            (Some(rest), _) => anyhow!("missing field `{prefix}{rest}"),
            (_, Some((_, wanted))) => anyhow!("`{prefix}{field}` must be {wanted}"),
            _ => anyhow!("`{prefix}{field}` cannot be read"),
        }
    })
}
