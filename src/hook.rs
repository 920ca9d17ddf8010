//! `jarvis hook`: a payload on standard input, and the agent's answer on standard output.

use std::ffi::OsString;
use std::io::{IsTerminal, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use jarvis_app::App;
use jarvis_app::hook::{Connection, MAX_PAYLOAD_BYTES, answer};
use jarvis_model::{Agent, Part};

pub struct Invocation {
    connection: Connection,
    base: Option<PathBuf>,
    task: Option<i64>,
}

impl Invocation {
    /// Reads `hook AGENT [--home DIR] [--only PARTS] [--project] [--task N]`. Anything else is left to the full parser.
    pub fn parse(arguments: &[OsString]) -> Option<Self> {
        let [_, command, agent, options @ ..] = arguments else { return None };
        let agent = Agent::from_name(agent.to_str()?).filter(|_| command == "hook")?;
        let mut invocation = Self {
            connection: Connection { agent, parts: Part::ALL.into(), in_project: false },
            base: None,
            task: None,
        };
        let mut options = options.iter();
        while let Some(option) = options.next() {
            match option.to_str()? {
                "--home" => invocation.base = Some(options.next()?.into()),
                "--only" => {
                    invocation.connection.parts =
                        options.next()?.to_str()?.split(',').map(Part::from_name).collect::<Option<_>>()?;
                }
                "--project" => invocation.connection.in_project = true,
                "--task" => invocation.task = Some(options.next()?.to_str()?.parse().ok()?),
                _ => return None,
            }
        }
        (!std::io::stdin().is_terminal()).then_some(invocation)
    }

    /// Always exits with 0: each agent reads other codes differently, so the answer is all in the output.
    pub fn run(self) -> ExitCode {
        let mut payload = Vec::with_capacity(16 << 10);
        let read = std::io::stdin().lock().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut payload);
        let respond = || {
            read?;
            // The payload names the agent's folder, so the hook's own may be gone.
            let world = crate::world(crate::working_folder().unwrap_or_else(|_| "/".into()))?;
            let app = App::new(&world, self.base.as_deref());
            Ok::<_, jarvis_app::AppError>(match self.task {
                Some(task) => {
                    jarvis_app::delegation::answer_hook(&app, self.connection.agent, task, &payload)
                }
                None => answer(&app, &self.connection, &payload),
            })
        };
        let output = match catch_unwind(AssertUnwindSafe(respond)) {
            Ok(Ok(output)) => output,
            Ok(Err(error)) => self.connection.give_up(&payload, &error.to_string()),
            Err(_) => self.connection.give_up(&payload, "it hit a fault of its own"),
        };
        let _ = std::io::stdout().write_all(output.as_bytes());
        ExitCode::SUCCESS
    }
}
