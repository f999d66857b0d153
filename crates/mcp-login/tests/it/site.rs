//! A client's web site, on loopback. It has a metadata document at every path but `/keys`.

use std::sync::{Arc, Mutex, MutexGuard};

use mcp_login::LoginBuilder;
use mcp_oauth::jose::SigningKey;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::fixture::{BACK, Gate, LoginServer, merged};
use crate::provider::{Provider, new_key};

/// The login layer has to be on loopback itself to fetch from there.
pub(crate) const LOCAL_RESOURCE: &str = "http://127.0.0.1:1/mcp";

#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) origin: String,
    /// The URL of one of its documents.
    pub(crate) id: String,
    /// Requests for paths that start with `/slow` wait here.
    pub(crate) gate: Gate,
    certificate: String,
    pages: Arc<Mutex<Pages>>,
}

pub(crate) struct Pages {
    /// Laid over each document.
    pub(crate) document: Value,
    pub(crate) key: SigningKey,
    pub(crate) status: u16,
    pub(crate) connections: usize,
    caching: &'static str,
}

impl Site {
    pub(crate) async fn start(caching: &'static str) -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = made.signing_key.serialize_der().try_into().unwrap();
        #[allow(deprecated, reason = "ring is the provider that the login layer builds with")]
        let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
        let tls = TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("https://{}", listener.local_addr().unwrap());
        let pages =
            Pages { document: json!({}), key: new_key(), status: 200, connections: 0, caching };
        let site = Self {
            id: format!("{origin}/client.json"),
            origin,
            gate: Gate::default(),
            certificate: made.cert.pem(),
            pages: Arc::new(Mutex::new(pages)),
        };
        let serving = site.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                serving.pages().connections += 1;
                tokio::spawn(serving.clone().answer(tls.clone(), socket));
            }
        });
        site
    }

    pub(crate) fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap()
    }

    /// From now on its documents name `private_key_jwt` alone, and list the key.
    pub(crate) fn require_key(&self) -> SigningKey {
        let mut pages = self.pages();
        let keys = json!({"keys": [pages.key.public()]});
        pages.document = json!({"token_endpoint_auth_method": "private_key_jwt", "jwks": keys});
        pages.key.clone()
    }

    /// A login layer that trusts the site's certificate.
    pub(crate) async fn server(
        &self,
        settings: impl FnOnce(LoginBuilder) -> LoginBuilder,
    ) -> LoginServer {
        let trusting = |login: LoginBuilder| settings(login.root_certificates(&self.certificate));
        LoginServer::before(&Provider::start().await, LOCAL_RESOURCE, trusting)
    }

    async fn answer(self, tls: TlsAcceptor, socket: TcpStream) -> std::io::Result<()> {
        socket.set_nodelay(true)?;
        let (mut socket, mut head) = (BufReader::new(tls.accept(socket).await?), String::new());
        while socket.read_line(&mut head).await? > 2 {}
        let path = head.split(' ').nth(1).unwrap_or_default();
        if path.starts_with("/slow") {
            self.gate.pass().await;
        }
        let reply = {
            let Pages { document, key, status, caching, .. } = &*self.pages();
            let id = format!("{}{path}", self.origin);
            let usual = json!({"client_id": id, "client_name": "Agent", "redirect_uris": [BACK]});
            let body = match path {
                "/keys" => json!({"keys": [key.public()]}),
                _ => merged(usual, document),
            };
            format!(
                "HTTP/1.1 {status} X\r\ncache-control: {caching}\r\nconnection: close\r\n\r\n{body}"
            )
        };
        socket.write_all(reply.as_bytes()).await?;
        socket.shutdown().await
    }
}
