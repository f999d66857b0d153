//! Which client meets which server, and on which transport.

use super::pairing::{Pairing, Transport};
use super::programs::Peer;

pub(super) const MODERN: &str = "2026-07-28";
pub(super) const LEGACY: &str = "2025-11-25";

pub(super) fn pairings() -> Vec<Pairing> {
    let mut all = Vec::new();
    let sdks = [Peer::TypeScript1, Peer::TypeScript2, Peer::Python1, Peer::Python2];
    for as_client in [false, true] {
        for sdk in sdks {
            let (client, server) = if as_client { (sdk, Peer::Ours) } else { (Peer::Ours, sdk) };
            // Sessions exist only on legacy revisions, so a modern SDK is met on both kinds.
            let pins: &[_] = if sdk.is_modern() { &[None, Some(LEGACY)] } else { &[None] };
            for &pinned in pins {
                for transport in [Transport::Stdio, Transport::Stateful, Transport::Stateless] {
                    all.push(Pairing { client, server, transport, pinned });
                }
            }
        }
    }
    let ours =
        |server, transport, pinned| Pairing { client: Peer::Ours, server, transport, pinned };
    for transport in [Transport::Stdio, Transport::Stateful, Transport::Sse] {
        all.push(ours(Peer::Everything, transport, None));
    }
    for revision in ["2025-06-18", "2025-03-26", "2024-11-05"] {
        all.push(ours(Peer::TypeScript1, Transport::Stdio, Some(revision)));
    }
    all.push(ours(Peer::Filesystem, Transport::Stdio, None));
    all
}
