#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {}

async fn handler(_: Args, _: mcp_server::Context) {}

fn main() {
    let _ = mcp_server::Server::builder("s", "1").tool("t", handler);
}
