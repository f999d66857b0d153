//! The server that other SDKs' clients meet in `cargo xtask interop`.
//!
//! Run as `interop-server [tour] stdio | stateful PORT | stateless PORT`. With `tour` it is the
//! server of `cargo xtask schemas`.

mod tour;

use anyhow::bail;
use mcp_server::{Context, Error, Result, Server};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpListener;

#[derive(Deserialize, JsonSchema)]
struct Echo {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Note {
    id: u32,
}

async fn count(cx: Context) -> &'static str {
    for done in [1.0, 2.0, 3.0] {
        cx.progress(done, Some(3.0), None);
    }
    "counted"
}

async fn welcome(cx: Context) -> Result<String> {
    let answer = cx.elicit::<Person>("who", "Who are you?").await?;
    let person = answer.accepted().ok_or_else(|| Error::tool("no name was given"))?;
    Ok(format!("Welcome, {}", person.name))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut builder = Server::builder("interop-server", env!("CARGO_PKG_VERSION"))
        .tool("echo", async |echo: Echo| echo.text)
        .tool("count", count)
        .tool("welcome", welcome)
        .resource("note://notes/{id}", async |note: Note| format!("Note {}", note.id))
        .prompt("greet", async |person: Person| format!("Greet {}", person.name));

    let mut args = std::env::args().skip(1).peekable();
    if args.next_if_eq("tour").is_some() {
        builder = tour::add_to(builder)?;
    }
    let server = builder.build()?;
    match (args.next().as_deref(), args.next()) {
        (Some("stdio"), None) => server.serve_stdio().await?,
        (Some(mode @ ("stateful" | "stateless")), Some(port)) => {
            let listener = TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
            let http =
                if mode == "stateless" { server.http().sessionless() } else { server.http() };
            http.serve(listener).await;
        }
        _ => bail!("usage: interop-server [tour] stdio | stateful PORT | stateless PORT"),
    }
    Ok(())
}
