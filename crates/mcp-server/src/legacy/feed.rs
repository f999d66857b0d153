//! The changes that a legacy client hears of: those of every list, and of the resources that it
//! has subscribed to.

use std::collections::BTreeSet;

use mcp_protocol::jsonrpc;
use mcp_types::ErrorObject;

use crate::events::{Change, Listener, Notice};
use crate::server::Core;
use crate::sync::Mutex;

pub(crate) struct Feed {
    pub(crate) listener: Listener,
    uris: Mutex<BTreeSet<String>>,
}

impl Feed {
    pub(crate) fn new(core: &Core) -> Result<Self, ErrorObject> {
        let listener = core.notifier.0.listen()?;
        [Change::Tools, Change::Prompts, Change::Resources]
            .iter()
            .for_each(|list| listener.add(list.topic()));
        Ok(Self { listener, uris: Mutex::default() })
    }

    pub(crate) fn subscribe(&self, core: &Core, uri: String) -> Result<(), ErrorObject> {
        let mut uris = self.uris.lock();
        if uris.contains(&uri) {
            return Ok(());
        }
        core.check_subscriptions(uris.len() + 1)?;
        self.listener.add(Change::Resource(uri.clone()).topic());
        uris.insert(uri);
        Ok(())
    }

    pub(crate) fn retain(&self, keep: impl Fn(&str) -> bool) {
        let mut uris = self.uris.lock();
        uris.extract_if(.., |uri| !keep(uri))
            .for_each(|uri| self.listener.remove(&Change::Resource(uri).topic()));
    }

    /// For a client that may have missed something. A legacy revision has no way to say just that.
    pub(crate) fn everything(&self, core: &Core) -> Vec<Vec<u8>> {
        let offered = core.capabilities();
        let lists = [
            offered.tools.map(|_| Change::Tools),
            offered.prompts.map(|_| Change::Prompts),
            offered.resources.map(|_| Change::Resources),
        ];
        let uris = self.uris.lock();
        let changes = lists.into_iter().flatten().chain(uris.iter().cloned().map(Change::Resource));
        changes.map(|change| Self::message(&change.notice())).collect()
    }

    pub(crate) fn message(notice: &Notice) -> Vec<u8> {
        let mut out = Vec::new();
        jsonrpc::write_notification(&mut out, &notice.method, &notice.params)
            .expect("a notice is plain JSON");
        out
    }
}
