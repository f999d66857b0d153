//! Decodes each `FOLDER/TYPE/NAME.json` as the schema's `TYPE`, and checks that it encodes to equal
//! JSON. `cargo xtask examples` runs this on the specification's examples.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mcp_types::method::*;
use mcp_types::notification::*;
use mcp_types::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<ExitCode> {
    let folder = std::env::args_os().nth(1).ok_or("usage: round_trip FOLDER")?;
    let (mut passed, mut total) = (0, 0);
    for kind in entries(folder.as_ref())?.iter().filter(|path| path.is_dir()) {
        let name = kind.file_name().unwrap_or_default().to_string_lossy();
        for file in entries(kind)?.iter().filter(|path| path.extension() == Some("json".as_ref())) {
            total += 1;
            match check(&name, fs::read_to_string(file)?.trim_start_matches('\u{feff}')) {
                Ok(()) => passed += 1,
                Err(error) => eprintln!("{}: {error}", file.display()),
            }
        }
    }
    println!("examples: {passed} of {total} round-trip");
    Ok(if passed == total && total > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn check(kind: &str, text: &str) -> Result {
    macro_rules! same_name {
        ($($type:ident)*) => {
            match kind {
                $(stringify!($type) => plain::<$type>(text),)*
                _ => Err(format!("no type is known for {kind}").into()),
            }
        };
    }
    match kind {
        "CallToolRequest" => request::<CallTool>(text),
        "CompleteRequest" => request::<Complete>(text),
        "CreateMessageRequest" => request::<CreateMessage>(text),
        "DiscoverRequest" => request::<Discover>(text),
        "ElicitRequest" => request::<Elicit>(text),
        "GetPromptRequest" => request::<GetPrompt>(text),
        "ListPromptsRequest" => request::<ListPrompts>(text),
        "ListResourceTemplatesRequest" => request::<ListResourceTemplates>(text),
        "ListResourcesRequest" => request::<ListResources>(text),
        "ListRootsRequest" => request::<ListRoots>(text),
        "ListToolsRequest" => request::<ListTools>(text),
        "ReadResourceRequest" => request::<ReadResource>(text),
        "SubscriptionsListenRequest" => request::<Listen>(text),

        "CallToolResultResponse" => response::<CallTool>(text),
        "CompleteResultResponse" => response::<Complete>(text),
        "DiscoverResultResponse" => response::<Discover>(text),
        "GetPromptResultResponse" => response::<GetPrompt>(text),
        "ListPromptsResultResponse" => response::<ListPrompts>(text),
        "ListResourceTemplatesResultResponse" => response::<ListResourceTemplates>(text),
        "ListResourcesResultResponse" => response::<ListResources>(text),
        "ListToolsResultResponse" => response::<ListTools>(text),
        "ReadResourceResultResponse" => response::<ReadResource>(text),
        // The pinned schema has no definition of this name.
        "SubscriptionsListenResultResponse" => plain::<Success<EmptyResult>>(text),

        "CancelledNotification" => notification::<Cancelled>(text),
        "LoggingMessageNotification" => notification::<LoggingMessage>(text),
        "ProgressNotification" => notification::<Progress>(text),
        "PromptListChangedNotification" => notification::<PromptListChanged>(text),
        "ResourceListChangedNotification" => notification::<ResourceListChanged>(text),
        "ResourceUpdatedNotification" => notification::<ResourceUpdated>(text),
        "SubscriptionsAcknowledgedNotification" => notification::<SubscriptionsAcknowledged>(text),
        "ToolListChangedNotification" => notification::<ToolListChanged>(text),

        "InternalError" => error(ErrorCode::INTERNAL_ERROR, text),
        "InvalidParamsError" => error(ErrorCode::INVALID_PARAMS, text),
        "MethodNotFoundError" => error(ErrorCode::METHOD_NOT_FOUND, text),
        "ParseError" => error(ErrorCode::PARSE_ERROR, text),
        "HeaderMismatchError" => failure::<Value>(ErrorCode::HEADER_MISMATCH, text),
        "MissingRequiredClientCapabilityError" => failure::<MissingRequiredClientCapabilityData>(
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            text,
        ),
        "UnsupportedProtocolVersionError" => {
            failure::<UnsupportedProtocolVersionData>(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, text)
        }

        "ElicitRequestURLParams" => plain::<ElicitRequestUrlParams>(text),
        _ => same_name! {
            AudioContent BlobResourceContents BooleanSchema CallToolRequestParams CallToolResult
            CancelledNotificationParams ClientCapabilities CompleteRequestParams CompleteResult
            CreateMessageRequestParams CreateMessageResult DiscoverResult ElicitRequestFormParams
            ElicitResult EmbeddedResource GetPromptRequestParams GetPromptResult ImageContent
            InputRequests InputRequiredResult InputResponses ListPromptsResult
            ListResourceTemplatesResult ListResourcesResult ListRootsResult ListToolsResult
            LoggingMessageNotificationParams ModelPreferences NumberSchema PaginatedRequestParams
            ProgressNotificationParams ReadResourceResult Resource ResourceLink
            ResourceUpdatedNotificationParams Root SamplingMessage ServerCapabilities StringSchema
            SubscriptionsListenResult TextContent TextResourceContents TitledMultiSelectEnumSchema
            TitledSingleSelectEnumSchema Tool ToolResultContent ToolUseContent
            UntitledMultiSelectEnumSchema UntitledSingleSelectEnumSchema
        },
    }
}

/// A request or a notification. An input request has no `jsonrpc`.
#[derive(Serialize, Deserialize)]
struct Call<P> {
    #[serde(skip_serializing_if = "Option::is_none")]
    jsonrpc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<RequestId>,
    method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<P>,
}

#[derive(Serialize, Deserialize)]
struct Success<R> {
    jsonrpc: String,
    id: RequestId,
    result: R,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    jsonrpc: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<RequestId>,
    error: ErrorObject,
}

fn request<M: Method>(text: &str) -> Result {
    call::<M::Params>(M::NAME, text)
}

fn notification<N: Notification>(text: &str) -> Result {
    call::<N::Params>(N::NAME, text)
}

fn call<P: Serialize + DeserializeOwned>(method: &str, text: &str) -> Result {
    expect(method, &round_trip::<Call<P>>(text)?.method)
}

fn response<M: Method>(text: &str) -> Result {
    match round_trip::<Success<EmptyResult>>(text)?.result.result_type {
        Some(ResultType::InputRequired) => plain::<Success<InputRequiredResult>>(text),
        _ => plain::<Success<M::Result>>(text),
    }
}

fn error(code: ErrorCode, text: &str) -> Result {
    expect(code, round_trip::<ErrorObject>(text)?.code)
}

fn failure<Data: Serialize + DeserializeOwned>(code: ErrorCode, text: &str) -> Result {
    let error = round_trip::<Failure>(text)?.error;
    plain::<Data>(&error.data.unwrap_or_default().to_string())?;
    expect(code, error.code)
}

fn plain<T: Serialize + DeserializeOwned>(text: &str) -> Result {
    round_trip::<T>(text).map(drop)
}

fn round_trip<T: Serialize + DeserializeOwned>(text: &str) -> Result<T> {
    let decoded = serde_json::from_str(text)?;
    let encoded = serde_json::to_string(&decoded)?;
    expect(serde_json::from_str::<Value>(text)?, serde_json::from_str(&encoded)?)?;
    Ok(decoded)
}

fn expect<T: PartialEq + std::fmt::Display>(expected: T, found: T) -> Result {
    if expected == found {
        Ok(())
    } else {
        Err(format!("expected {expected}, found {found}").into())
    }
}
