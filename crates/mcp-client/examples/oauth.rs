//! Logs in to the server named on the command line, and lists its tools.

use mcp_client::Client;
use mcp_client::oauth::OAuth;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("usage: oauth URL")?;
    let client = Client::builder("oauth-example", "1.0").oauth(OAuth::interactive());
    for tool in client.connect(url).await?.list_tools().await?.iter() {
        println!("{}", tool.name.escape_debug());
    }
    Ok(())
}
