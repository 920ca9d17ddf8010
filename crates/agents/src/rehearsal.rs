//! Starting an agent in an empty home against a model at some address, with a key that is worth nothing.

use std::path::Path;

use jarvis_model::Agent;
use serde_json::json;

const KEY: &str = "none";
const PROMPT: &str = "Say nothing.";

pub struct Rehearsal {
    /// Their paths start at the home folder.
    pub files: Vec<(&'static str, String)>,
    pub variables: Vec<(&'static str, String)>,
    pub arguments: &'static [&'static str],
}

impl Rehearsal {
    /// Each agent's reports to its maker are switched off.
    pub fn of(agent: Agent, url: &str, folder: &Path) -> Self {
        match agent {
            Agent::Claude => Self {
                files: vec![(".claude/settings.json", "{}\n".into())],
                variables: vec![
                    ("ANTHROPIC_BASE_URL", url.into()),
                    ("ANTHROPIC_API_KEY", KEY.into()),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
                ],
                arguments: &["-p", PROMPT],
            },
            Agent::Codex => {
                let settings = format!(
                    "model_provider = 'probe'\nanalytics.enabled = false\nfeatures.plugins = false\n\n\
                     [model_providers.probe]\nname = 'probe'\nbase_url = '{url}/v1'\nenv_key = 'PROBE_KEY'\nwire_api = 'responses'\n"
                );
                Self {
                    files: vec![(".codex/config.toml", settings)],
                    variables: vec![("PROBE_KEY", KEY.into())],
                    arguments: &["exec", PROMPT],
                }
            }
            Agent::Gemini => {
                let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}});
                let trusted = json!({folder.to_string_lossy(): "TRUST_FOLDER"});
                Self {
                    files: vec![
                        (".gemini/settings.json", settings.to_string()),
                        (".gemini/trustedFolders.json", trusted.to_string()),
                    ],
                    variables: vec![("GOOGLE_GEMINI_BASE_URL", url.into()), ("GEMINI_API_KEY", KEY.into())],
                    // Without a model, it first asks for one in a request that holds no rules.
                    arguments: &["--model=gemini-3.1-pro-preview", "-p", PROMPT],
                }
            }
        }
    }
}
