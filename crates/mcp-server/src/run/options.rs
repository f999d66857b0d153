//! The command line of a program that uses [`Server::run`](crate::Server::run).

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use clap::{Args, Command, FromArgMatches};
use mcp_types::Implementation;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

/// The options of [`Server::run`](crate::Server::run), to flatten into your own `clap` 4 parser.
///
/// ```no_run
/// use clap::Parser;
/// use mcp_server::{RunOptions, Server};
///
/// /// Serves the notes in a folder.
/// #[derive(Parser)]
/// struct Cli {
///     /// The folder of notes.
///     #[arg(long)]
///     folder: std::path::PathBuf,
///     #[command(flatten)]
///     run: RunOptions,
/// }
///
/// #[tokio::main]
/// async fn main() -> anyhow::Result<()> {
///     let cli = Cli::parse();
///     let server = Server::builder("notes", "1.0").state(cli.folder).build()?;
///     Ok(server.run().options(cli.run).await?)
/// }
/// ```
#[derive(Args, Clone, Debug)]
// Otherwise clap would take the comment above for the description of the user's program.
#[command(about = None, long_about = None)]
pub struct RunOptions {
    /// Serve HTTP on this port or HOST:PORT, and not stdio
    #[arg(long, value_name = "ADDRESS", env = "MCP_HTTP", value_parser = address)]
    http: Option<Address>,
    /// Admit HTTP requests for this host name, as well as local ones
    #[arg(long, value_name = "HOST", env = "MCP_ALLOW_HOST", value_delimiter = ',')]
    pub(super) allow_host: Vec<String>,
    /// What to log on stderr, such as `debug` or `warn,my_crate=debug`
    #[arg(long, value_name = "FILTER", env = "RUST_LOG", default_value = "info", value_parser = filter)]
    pub(super) log: Targets,
}

/// It is `None` for an empty text, which is how a container's settings leave a variable unset.
type Address = Option<SocketAddr>;

impl RunOptions {
    /// The address to serve HTTP on, or `None` if the program is to serve stdio.
    pub(super) fn http_address(&self) -> Option<SocketAddr> {
        self.http.flatten()
    }

    /// Reads the process's arguments. A mistake in them, or `--help`, ends the process.
    pub(super) fn parse(server: &Implementation) -> Self {
        let about = server.description.clone().unwrap_or_else(|| "An MCP server".to_owned());
        let command = Self::augment_args(Command::new(server.name.clone()));
        let matches = command.version(server.version.clone()).about(about).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

fn address(text: &str) -> Result<Address, &'static str> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(None);
    } else if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok(Some((Ipv4Addr::LOCALHOST, port).into()));
    }
    // `localhost` may give `::1` first, which a client that dials `127.0.0.1` would not reach.
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.map(Some).ok_or("write a port such as 8000, or HOST:PORT such as 0.0.0.0:8000")
}

fn filter(text: &str) -> Result<Targets, tracing_subscriber::filter::ParseError> {
    let directives = Vec::from_iter(text.split(',').map(str::trim).filter(|it| !it.is_empty()));
    let targets =
        if directives.is_empty() { Targets::new() } else { directives.join(",").parse()? };
    // A `RUST_LOG` that names only another program's crates must not hide this one's errors.
    let level = targets.default_level().unwrap_or(LevelFilter::INFO);
    Ok(targets.with_default(level))
}
