//! What a legacy client said once, and a modern one repeats with each request.

use bytes::Bytes;
use mcp_protocol::Revision;
use mcp_protocol::downgrade::Downgrade;
use mcp_types::{
    ClientCapabilities, ErrorObject, Implementation, InitializeRequestParams, LoggingLevel,
    RequestId, RequestMeta,
};
use serde::{Deserialize, Serialize};

use crate::context::{Channel, Origin};
use crate::server::Core;

/// This is part of a session's record, so its fields are a stored format: add to them only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Peer {
    pub(crate) revision: Revision,
    // Boxed, since each request moves its peer many times.
    capabilities: Box<ClientCapabilities>,
    info: Option<Box<Implementation>>,
    pub(crate) log_level: LoggingLevel,
}

impl Peer {
    pub(crate) fn new(core: &Core, params: &InitializeRequestParams) -> Result<Self, ErrorObject> {
        let revision = core.legacy_revision(&params.protocol_version)?;
        let mut capabilities = Box::new(params.capabilities.clone());
        // A client cannot be asked for what its revision has no message for.
        capabilities.downgrade(revision);
        Ok(Self {
            capabilities,
            info: Some(Box::new(params.client_info.clone())),
            ..Self::anonymous(revision)
        })
    }

    pub(crate) fn anonymous(revision: Revision) -> Self {
        Self { revision, capabilities: Box::default(), info: None, log_level: LoggingLevel::Info }
    }

    pub(crate) fn origin(
        self,
        id: RequestId,
        mut meta: Box<RequestMeta>,
        channel: Channel,
        message: Bytes,
    ) -> Origin {
        meta.client_capabilities = Some(*self.capabilities);
        meta.client_info = self.info.map(|info| *info);
        meta.log_level = Some(self.log_level);
        Origin::new(id, self.revision, meta, channel, message)
    }
}
