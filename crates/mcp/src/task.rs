//! The server of a task's agent, whose one tool runs a command in the task's sandbox.

use std::path::PathBuf;
use std::sync::Arc;

use jarvis_app::delegation::run_command;
use jarvis_app::{App, AppError, World};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

const TOOL: &str = "run";
const DESCRIPTION: &str = "Run a shell command in the task's sandbox, from the top of its files, and get the end of its \
    output and its exit code. Changes to files last; the working folder, variables and background processes do not.";

struct Server {
    world: Arc<World>,
    base: Option<PathBuf>,
    task: i64,
}

pub fn serve_task(world: World, base: Option<PathBuf>, task: i64) -> Result<(), AppError> {
    crate::serve_until_closed(world.cancelled, Server { world: world.into(), base, task })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        crate::introduction()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let command = json!({"type": "string", "description": "A line for `sh`"});
        let schema = json!({"type": "object", "properties": {"command": command}, "required": ["command"]});
        Ok(ListToolsResult::with_all_items(vec![Tool::new(
            TOOL,
            DESCRIPTION,
            schema.as_object().cloned().unwrap_or_default(),
        )]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let command = request.arguments.as_ref().and_then(|arguments| arguments.get("command")?.as_str());
        let command =
            command.filter(|command| request.name == TOOL && !command.contains('\0')).map(String::from);
        let command = command.ok_or_else(|| {
            ErrorData::invalid_params("the one tool is `run`, with a text as `command`", None)
        })?;
        let (world, base, task) = (Arc::clone(&self.world), self.base.clone(), self.task);
        let work = tokio::task::spawn_blocking(move || {
            match run_command(&App::new(&world, base.as_deref()), task, &command) {
                Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
                Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
            }
        });
        work.await.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}
