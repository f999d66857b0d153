//! Questions about what a peer has declared.

use crate::{ClientCapabilities, JsonObject, ServerCapabilities};

impl ClientCapabilities {
    /// Whether the client can show a form. One that names no mode can.
    pub fn supports_form_elicitation(&self) -> bool {
        self.elicitation.as_ref().is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
    }

    /// Whether the client can send its user to a web page.
    pub fn supports_url_elicitation(&self) -> bool {
        self.elicitation.as_ref().is_some_and(|modes| modes.url.is_some())
    }

    /// Whether the client's model can use tools that a server describes.
    pub fn supports_sampling_tools(&self) -> bool {
        self.sampling.as_ref().is_some_and(|sampling| sampling.tools.is_some())
    }

    /// The client's settings for an extension, if it supports that extension.
    pub fn extension(&self, id: &str) -> Option<&JsonObject> {
        self.extensions.as_ref()?.get(id)
    }
}

impl ServerCapabilities {
    /// The server's settings for an extension, if it supports that extension.
    pub fn extension(&self, id: &str) -> Option<&JsonObject> {
        self.extensions.as_ref()?.get(id)
    }
}
