async fn handler() -> u32 {
    1
}

fn main() {
    let _ = mcp_server::Server::builder("s", "1")
        .tool("t", handler)
        .prompt("p", handler)
        .resource("r://", handler);
}
