//! Serving commands as the tools of an MCP server, over standard input and output. Internal: no stable interface.
//!
//! This crate knows no command's work or wording. It is handed the function that runs one through the gate.

mod task;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jarvis_app::{App, AppError, Client, Dialogue, World};
use jarvis_model::text::clip;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
pub use task::serve_task;
use tools::Tool;

/// About 10,000 tokens.
const MAX_RESULT_BYTES: usize = 40_000;

/// What a command has to say.
pub struct Outcome {
    pub text: String,
    pub is_finding: bool,
}

/// The dialogue of a server, at which nobody sits.
pub struct Unattended;

type Run = dyn Fn(&str, Value, &App) -> Result<Outcome, AppError> + Send + Sync;

#[derive(Clone)]
struct Server(Arc<Shared>);

struct Shared {
    world: World,
    base: Option<PathBuf>,
    session: String,
    tools: Vec<Tool>,
    run: Box<Run>,
}

/// Serves one client until it goes away. `run` runs the command of a name with an input.
pub fn serve(
    world: World,
    base: Option<PathBuf>,
    run: impl Fn(&str, Value, &App) -> Result<Outcome, AppError> + Send + Sync + 'static,
) -> Result<(), AppError> {
    let session = format!("mcp {} {:?}", std::process::id(), (world.clock)());
    serve_until_closed(
        world.cancelled,
        Server(Arc::new(Shared { world, base, session, tools: Tool::all(), run: Box::new(run) })),
    )
}

fn serve_until_closed(cancelled: &AtomicBool, server: impl ServerHandler) -> Result<(), AppError> {
    let failed = |error: &dyn std::fmt::Display| {
        AppError::failed(
            format!("the connection failed: {error}"),
            "this is started by an agent; `jarvis connect` sets that up",
        )
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let running = server.serve(rmcp::transport::stdio()).await.map_err(|error| failed(&error))?;
        let end = running.waiting().await;
        // A call that still waits, as for a job, would keep the server alive for nobody.
        cancelled.store(true, Ordering::Relaxed);
        end.map(drop).map_err(|error| failed(&error))
    })
}

fn introduction() -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
        .with_server_info(Implementation::new("jarvis", env!("CARGO_PKG_VERSION")))
}

impl Shared {
    fn app(&self, client: &str) -> App<'_> {
        App::new(&self.world, self.base.as_deref())
            .serving(Client { name: client.into(), session: self.session.clone() })
    }

    fn call(
        &self,
        tool: &Tool,
        mut arguments: serde_json::Map<String, Value>,
        client: &str,
    ) -> CallToolResult {
        // Some models send every argument, with null for those that they do not mean.
        arguments.retain(|_, value| !value.is_null());
        let outcome = tool
            .command_for(&mut arguments)
            .and_then(|name| (self.run)(name, arguments.into(), &self.app(client)));
        let Outcome { text, is_finding } = outcome.unwrap_or_else(|error| Outcome {
            text: error
                .hint()
                .iter()
                .fold(format!("error: {error}"), |text, hint| format!("{text}\nhint: {hint}")),
            is_finding: true,
        });
        let cut = if text.len() > MAX_RESULT_BYTES { "\n(This is cut. Ask for less.)" } else { "" };
        let content = vec![ContentBlock::text(format!("{}{cut}", clip(text.trim_end(), MAX_RESULT_BYTES)))];
        if is_finding { CallToolResult::error(content) } else { CallToolResult::success(content) }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        introduction()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = |tool: &Tool| {
            let listed = rmcp::model::Tool::new(tool.name, tool.description(), tool.schema());
            if tool.only_shows() { listed.annotate(ToolAnnotations::new().read_only(true)) } else { listed }
        };
        Ok(ListToolsResult::with_all_items(self.0.tools.iter().map(listed).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let at = self.0.tools.iter().position(|tool| tool.name == request.name).ok_or_else(unknown)?;
        let client = context.client_info().map_or("an agent".into(), |client| client.name);
        let (shared, arguments) = (Arc::clone(&self.0), request.arguments.unwrap_or_default());
        // A check may run for minutes, during which the client must still get answers.
        let work = tokio::task::spawn_blocking(move || shared.call(&shared.tools[at], arguments, &client));
        work.await.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}

impl Dialogue for Unattended {}
