//! TLS and proxies.

use std::sync::Arc;

use tokio::spawn;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::mock::http::{Request, Server};
use crate::mock::*;

/// A new certificate for loopback, as PEM, and a server that holds its key.
fn certified() -> (String, TlsAcceptor) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring is the provider that the client builds with")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
    (made.cert.pem(), Arc::new(config).into())
}

fn https(server: &Server) -> String {
    server.url.replace("http:", "https:")
}

#[tokio::test]
async fn a_trusted_certificate_is_accepted_and_a_redirect_to_plain_http_is_not() {
    let ((pem, tls), server) = (certified(), Server::start().await);
    let accept = async || {
        let socket = server.listener.accept().await.unwrap().0;
        Request::read(Box::new(tls.accept(socket).await.unwrap())).await
    };
    let as_saved = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    let client = spawn(builder().root_certificates(as_saved).connect(https(&server)));
    accept().await.answer(discovered()).await;
    let call = spawn(client.await.unwrap().unwrap().call("t", ()));
    accept().await.reply(307, &[("location", &server.url)], "").await;
    assert!(call.await.unwrap().unwrap_err().to_string().contains("plain HTTP"));
}

#[tokio::test]
async fn an_untrusted_certificate_is_refused() {
    let ((_, tls), server) = (certified(), Server::start().await);
    let client = spawn(builder().root_certificates(certified().0).connect(https(&server)));
    assert!(tls.accept(server.listener.accept().await.unwrap().0).await.is_err());
    let error = client.await.unwrap().unwrap_err().to_string();
    assert!(error.contains("could not connect") && error.contains("certificate"), "{error}");
}

#[tokio::test]
async fn plain_http_goes_through_the_proxy_with_its_whole_url() {
    let (proxy, server) = (Server::start().await, Server::start().await);
    let client = spawn(builder().proxy(&proxy.url.replace("//", "//me:pw@")).connect(&server.url));
    let request = proxy.expect(&format!("POST {}", server.url)).await;
    assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6cHc="));
    request.answer(discovered()).await;
    client.await.unwrap().unwrap();
}

#[tokio::test]
async fn https_goes_through_a_tunnel_that_hides_the_token_from_the_proxy() {
    let ((pem, tls), proxy, server) = (certified(), Server::start().await, Server::start().await);
    let builder = builder().proxy(&proxy.url.replace("//", "//me:pw@")).bearer_token("secret");
    let client = spawn(builder.root_certificates(pem).connect(https(&server)));
    let target = server.listener.local_addr().unwrap();
    let mut tunnel = proxy.expect(&format!("CONNECT {target}")).await;
    assert_eq!(tunnel.header("proxy-authorization"), Some("Basic bWU6cHc="));
    assert_eq!(tunnel.header("authorization"), None);
    tunnel.write("HTTP/1.1 200 OK\r\n\r\n").await;
    let request = Request::read(Box::new(tls.accept(tunnel.socket).await.unwrap())).await;
    assert_eq!(request.header("authorization"), Some("Bearer secret"));
    assert_eq!(request.header("proxy-authorization"), None);
    request.answer(discovered()).await;
    client.await.unwrap().unwrap();
}
