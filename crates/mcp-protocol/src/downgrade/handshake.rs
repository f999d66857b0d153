//! Identities and capabilities, as `initialize` carries them.

use mcp_types::{
    ClientCapabilities, ElicitationCapability, Implementation, InitializeRequestParams,
    InitializeResult, ServerCapabilities,
};

use super::Downgrade;
use super::messages::clear_meta;
use crate::Revision;

impl Downgrade for InitializeRequestParams {
    fn downgrade(&mut self, revision: Revision) {
        if !revision.is_modern() {
            clear_meta(&mut self.meta);
        }
        self.capabilities.downgrade(revision);
        self.client_info.downgrade(revision);
    }
}

impl Downgrade for InitializeResult {
    fn downgrade(&mut self, revision: Revision) {
        if !revision.is_modern() {
            clear_meta(&mut self.meta);
        }
        self.capabilities.downgrade(revision);
        self.server_info.downgrade(revision);
    }
}

impl Downgrade for Implementation {
    fn downgrade(&mut self, revision: Revision) {
        if revision < Revision::V2025_11_25 {
            self.description = None;
            self.icons = None;
            self.website_url = None;
        }
        if revision < Revision::V2025_06_18 {
            self.title = None;
        }
    }
}

impl Downgrade for ClientCapabilities {
    fn downgrade(&mut self, revision: Revision) {
        if revision >= Revision::V2025_11_25 {
            return;
        }
        // Before there were modes, the capability meant forms.
        let has_forms = revision >= Revision::V2025_06_18 && self.supports_form_elicitation();
        self.elicitation = has_forms.then(ElicitationCapability::new);
        if let Some(sampling) = &mut self.sampling {
            sampling.tools = None;
            sampling.context = None;
        }
    }
}

impl Downgrade for ServerCapabilities {
    fn downgrade(&mut self, revision: Revision) {
        if revision < Revision::V2025_03_26 {
            self.completions = None;
        }
    }
}
