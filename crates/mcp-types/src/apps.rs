//! The metadata of the Apps extension, which lets a host show a tool's result in an HTML view.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ClientCapabilities, JsonObject, Tool};

/// The extension's id.
pub const ID: &str = "io.modelcontextprotocol/ui";
/// The media type of a view.
pub const MIME_TYPE: &str = "text/html;profile=mcp-app";
/// The key in `_meta` of a tool's [`ToolUi`], and of a view's [`ViewPolicy`].
pub const META_KEY: &str = "ui";
/// The key in a tool's `_meta` where early hosts and servers keep the URI of its view.
pub const FLAT_URI_META_KEY: &str = "ui/resourceUri";

/// Whether `mime_type` is [`MIME_TYPE`], however it is spaced, quoted or capitalized.
pub fn is_view(mime_type: &str) -> bool {
    let mime_type = mime_type.to_ascii_lowercase().replace([' ', '\t', '"'], "");
    let mut parts = mime_type.split(';');
    parts.next() == Some("text/html") && parts.any(|part| part == "profile=mcp-app")
}

impl ClientCapabilities {
    /// Whether the client has declared that it can show the views of the Apps extension.
    pub fn supports_apps(&self) -> bool {
        let types = self.extension(ID).and_then(|ui| ui.get("mimeTypes")?.as_array());
        types.is_some_and(|types| types.iter().filter_map(Value::as_str).any(is_view))
    }
}

record! {
    /// A tool's link to its view, and who may call the tool.
    #[derive(Default)]
    ToolUi {} optional {
        /// The `ui://` URI of the view that shows the tool's results.
        resource_uri, with_resource_uri: String as Optional = "resourceUri",
        /// Who may call the tool. Absent means everyone.
        visibility, with_visibility: Vec<Visibility> as Optional = "visibility",
    }
}

impl ToolUi {
    /// Reads it from a tool's `_meta`. A tool that has none gives the default.
    ///
    /// # Errors
    /// If the metadata is malformed.
    pub fn of(tool: &Tool) -> Result<Self, serde_json::Error> {
        let mut ui: Self = read(tool.meta.as_ref())?.unwrap_or_default();
        let flat = || Some(tool.meta.as_ref()?.get(FLAT_URI_META_KEY)?.as_str()?.to_owned());
        ui.resource_uri = ui.resource_uri.or_else(flat);
        Ok(ui)
    }

    /// Whether `caller` may see and call the tool.
    pub fn is_visible_to(&self, caller: Visibility) -> bool {
        self.visibility.as_ref().is_none_or(|callers| callers.contains(&caller))
    }
}

/// A caller of tools.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// The model.
    Model,
    /// A view from the tool's own server.
    App,
    /// A value that this release does not know.
    Other(String),
}

words! { open Visibility { Model = "model", App = "app", } }

record! {
    /// What a view asks of its host. By default it reaches no network and no device.
    #[derive(Default)]
    ViewPolicy {} optional {
        /// The origins that it may reach.
        csp, with_csp: Csp as Optional = "csp",
        /// The browser features that it would like.
        permissions, with_permissions: Permissions as Optional = "permissions",
        /// An origin of its own for its frame, in the form that the host prescribes.
        domain, with_domain: String as Optional = "domain",
        /// Whether the host should draw a border and a background.
        prefers_border, with_prefers_border: bool as Optional = "prefersBorder",
    }
}

impl ViewPolicy {
    /// Reads it from the `_meta` of a view's contents, or of its entry in a listing.
    ///
    /// # Errors
    /// If the metadata is malformed.
    pub fn of(meta: Option<&JsonObject>) -> Result<Option<Self>, serde_json::Error> {
        read(meta)
    }
}

record! {
    /// The origins, such as `https://*.example.com`, in a view's content security policy.
    #[derive(Default)]
    Csp {} optional {
        /// For `fetch` and WebSockets.
        connect_domains, with_connect_domains: Vec<String> as Optional = "connectDomains",
        /// For scripts, styles, images, fonts and media.
        resource_domains, with_resource_domains: Vec<String> as Optional = "resourceDomains",
        /// For frames inside the view.
        frame_domains, with_frame_domains: Vec<String> as Optional = "frameDomains",
        /// For its `<base>` element.
        base_uri_domains, with_base_uri_domains: Vec<String> as Optional = "baseUriDomains",
    }
}

record! {
    /// The browser features that a view asks for, each with an empty object. A host may refuse.
    #[derive(Default)]
    Permissions {} optional {
        /// The camera.
        camera, with_camera: JsonObject as Optional = "camera",
        /// The microphone.
        microphone, with_microphone: JsonObject as Optional = "microphone",
        /// The user's location.
        geolocation, with_geolocation: JsonObject as Optional = "geolocation",
        /// Writing to the clipboard.
        clipboard_write, with_clipboard_write: JsonObject as Optional = "clipboardWrite",
    }
}

fn read<T: DeserializeOwned>(meta: Option<&JsonObject>) -> Result<Option<T>, serde_json::Error> {
    meta.and_then(|meta| meta.get(META_KEY)).map_or(Ok(None), serde::Deserialize::deserialize)
}
