//! Our parts in `xtask/interop/js/front.mjs`: the login front, and clients that get tokens from it.

use std::env;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use clap::Parser;
use mcp_client::Client;
use mcp_client::oauth::{
    CredentialStore, IdentityProvider, MemoryStore, OAuth, PrivateKey, RegisteredClient,
};
use mcp_conformance::user;
use mcp_login::{Admission, GrantType, KnownClient, Login, Upstream};
use mcp_server::{Context, Server};
use tokio::net::TcpListener;
use url::Url;

const PERSON: &str = "alice@example.com";

#[derive(Parser)]
enum Part {
    /// Print the server's URL, and serve it.
    Serve { issuer: String, secret: String, token_seconds: u64 },
    /// Log in, with the person who waits at the second URL.
    LogIn { url: String, person: Url },
    /// Use each grant that needs no person.
    Unattended { url: Url },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Part::parse() {
        Part::Serve { issuer, secret, token_seconds } => {
            serve(Upstream::new(&issuer, "front", &secret), Duration::from_secs(token_seconds))
                .await
        }
        Part::LogIn { url, person } => log_in(&url, person).await,
        Part::Unattended { url } => unattended(&url).await,
    }
}

async fn serve(upstream: Upstream, token_lifetime: Duration) -> Result<()> {
    async fn whoami(cx: Context<Login>) -> mcp_server::Result<String> {
        let caller = cx.principal().ok_or("there is no caller")?;
        if !caller.claims().contains_key("email") {
            return Ok(caller.id().to_owned());
        }
        cx.state().upstream_token(caller).await?;
        Ok(caller.claims()["email"].as_str().ok_or("there is no email")?.to_owned())
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    let login = Login::builder(&url, upstream).scopes(["read"]).token_lifetime(token_lifetime);
    let (company, secret) = (env::var("COMPANY")?, env::var("CLIENT_SECRET")?);
    let login = login
        .client(KnownClient::with_secret("agent", &secret))
        .client(KnownClient::with_jwks_uri("signer", &format!("{company}/signer-keys")))
        .client(KnownClient::with_secret("desk", &secret))
        .allow_client_credentials(["agent", "signer"])
        .allow_identity_provider(&company, ["desk"])
        .allow_dpop_for_all();
    let login = login.admit(async |who| match (who.grant_type(), who.verified_email()) {
        (GrantType::AuthorizationCode, Some(PERSON))
        | (GrantType::ClientCredentials | GrantType::IdentityAssertion, _) => {
            Ok(Admission::allow())
        }
        _ => Ok(Admission::refuse()),
    });
    let login = login.build()?;
    let server =
        Server::builder("front", "1").state(login.clone()).tool("whoami", whoami).build()?;
    println!("{url}");
    server.http().layer(login).serve(listener).await;
    Ok(())
}

async fn unattended(url: &Url) -> Result<()> {
    let (issuer, company) = (url.origin().ascii_serialization(), env::var("COMPANY")?);
    let (secret, key) =
        (env::var("CLIENT_SECRET")?, PrivateKey::from_pem(&env::var("PRIVATE_KEY")?)?);
    let [agent, signer, desk] =
        ["agent", "signer", "desk"].map(|id| RegisteredClient::new(id).issuer(&issuer));
    let id_token = || async { Ok("employee".to_owned()) };
    let identity =
        IdentityProvider::new(format!("{company}/token"), RegisteredClient::new("desk"), id_token);
    for (oauth, caller) in [
        (OAuth::client_credentials(agent.secret(&secret)), format!("{issuer}#client_id=agent")),
        (OAuth::client_credentials(signer.private_key(key)), format!("{issuer}#client_id=signer")),
        (OAuth::enterprise(desk.secret(&secret), identity), format!("{company}#sub=employee")),
    ] {
        // With `dpop`, the client refuses a token that is not bound.
        for oauth in [oauth.clone(), oauth.dpop()] {
            let client = Client::builder("interop", "1").oauth(oauth).connect(url.as_str()).await?;
            let result = client.call("whoami", ()).await?;
            ensure!(
                result.content.first().and_then(|it| it.as_text()) == Some(&caller),
                "{result:?}"
            );
        }
    }
    Ok(())
}

async fn log_in(url: &str, person: Url) -> Result<()> {
    let (store, builder) = (MemoryStore::new(), Client::builder("<b>interop</b>", "1"));
    let oauth = OAuth::interactive_with(user::browser_at(person)).store(store.clone());
    let oauth = oauth.login_timeout(Duration::from_secs(60));
    let first = builder.clone().oauth(oauth).login(url).await?;
    // This client has no browser, so only a refresh keeps it in.
    let stored = builder.clone().oauth(OAuth::stored(store.clone()));
    let client = stored.clone().connect(url).await?;
    let call = async || {
        let result = client.call("whoami", ()).await?;
        ensure!(result.content.first().and_then(|it| it.as_text()) == Some(PERSON), "{result:?}");
        Ok(())
    };
    call().await?;
    let expiry = first.expires_at().context("the token does not expire")?;
    tokio::time::sleep(expiry.duration_since(std::time::SystemTime::now()).unwrap_or_default())
        .await;
    call().await?;

    let newest = serde_json::to_value(store.load(first.key()).await?)?;
    let token = newest["tokens"]["access_token"].as_str().context("no token was stored")?;
    let bearer = builder.bearer_token(token);
    bearer.clone().connect(url).await?.close().await;
    ensure!(stored.logout(url).await?, "nothing was stored");
    match bearer.connect(url).await {
        Err(mcp_client::Error::Http { status: 401, .. }) => Ok(()),
        outcome => bail!("the token was not revoked: {outcome:?}"),
    }
}
