async fn handler(_a: f64, _b: f64) {}

fn main() {
    let _ = mcp_server::Server::builder("s", "1").tool("t", handler);
}
