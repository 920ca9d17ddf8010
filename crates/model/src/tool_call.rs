//! An agent's tool call, with the agent's dialect removed.

use serde_json::Value;

/// What an agent asks one of its tools to do. Paths are as the agent wrote them.
#[derive(Clone, Debug, PartialEq)]
pub enum ToolCall {
    /// A shell line. `folder` is set when the call names its own working folder.
    Shell { command: String, folder: Option<String> },
    /// Reading files, or listing folders one level deep.
    Read { paths: Vec<String> },
    /// Walking `root` (the working folder if absent), perhaps narrowed by globs, for names or for contents.
    Search { root: Option<String>, globs: Vec<String>, names_only: bool },
    /// Creating or editing one file.
    Write { path: String, rewrite: Rewrite },
    /// Starting a sub-agent of some type. A prompt that is hidden from hooks is empty.
    Delegate { role: Option<String>, prompt: String },
    /// The text of an `apply_patch` call.
    Patch { text: String },
    /// A tool of an MCP server, or any other tool that Jarvis does not know.
    Other { name: String, input: Value },
}

/// What a file tool does to its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// The file's new text.
    Whole(String),
    /// Each old text with the one that replaces it, in order.
    Replace(Vec<(String, String)>),
    /// Some other change, as the JSON that asks for it.
    Other(String),
}
