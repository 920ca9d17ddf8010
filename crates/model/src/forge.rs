//! What a card says of its project's forge.

use serde::{Deserialize, Serialize};
use toml::de::DeTable;

use crate::toml_reader::Reader;

/// The table `[forge]` of a card. This is cached in a format without field names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForgeRules {
    pub kind: Option<ForgeKind>,
    pub url: Option<String>,
    pub api: Option<String>,
    pub repo: Option<String>,
    pub remote: Option<String>,
    pub token_variable: Option<String>,
    pub token_command: Option<String>,
    pub approvers: Vec<String>,
    pub label: Option<String>,
    /// The projects whose repositories each task takes in too.
    pub with: Vec<String>,
    pub watch: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ForgeKind {
    GitHub,
    /// Forgejo too.
    Gitea,
}

impl ForgeRules {
    pub fn read<'a>(reader: &Reader<'a>, table: &DeTable<'a>) -> Self {
        let keys = [
            "kind",
            "url",
            "api",
            "repo",
            "remote",
            "token_variable",
            "token_command",
            "approvers",
            "label",
            "with",
            "watch",
            "token",
        ];
        let [kind, url, api, repo, remote, variable, command, approvers, label, with, watch, token] =
            reader.guarded_fields(table, keys, &["approvers"]);
        if let Some(value) = token {
            reader.reject(
                value,
                "a card is kept in git, and must hold no token",
                "revoke it, and name token_variable or token_command",
            );
        }
        let checked = |value, is_sound: fn(&str) -> bool, fault: &str, cure: &str| {
            let text = reader.text(value)?;
            if !is_sound(&text) {
                reader.reject(value?, fault, cure);
            }
            Some(text).filter(|text| is_sound(text))
        };
        let address = |value| {
            let is_plain = |url: &str| {
                ["https://", "http://"].iter().any(|start| url.to_lowercase().starts_with(start))
                    && !url.contains(['@', '?', '#', ' '])
            };
            checked(
                value,
                is_plain,
                "this is not a plain address",
                "write it as in \"https://git.example.com\"",
            )
        };
        let kinds = "write \"github\", \"gitea\" or \"forgejo\"";
        let is_name = |name: &str| !name.starts_with('-');
        Self {
            kind: checked(
                kind,
                |name| ForgeKind::from_name(name).is_some(),
                "this is no kind of forge",
                kinds,
            )
            .and_then(|name| ForgeKind::from_name(&name)),
            url: address(url),
            api: address(api),
            repo: checked(repo, is_repo_name, "this names no repository", "write it as in \"acme/shop\""),
            remote: checked(remote, is_name, "this names no remote", "write it as in \"origin\""),
            token_variable: reader.text(variable).map(|name| name.trim_start_matches('$').into()),
            token_command: reader.text(command),
            approvers: reader
                .texts(approvers)
                .iter()
                .map(|name| name.trim_start_matches('@').to_lowercase())
                .collect(),
            label: checked(
                label,
                |label| !label.contains(','),
                "a comma would make two labels of this",
                "leave it out",
            ),
            with: reader.texts(with).iter().map(|id| id.to_lowercase()).collect(),
            watch: reader.flag(watch),
        }
    }
}

impl ForgeKind {
    fn from_name(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "github" => Some(Self::GitHub),
            "gitea" | "forgejo" => Some(Self::Gitea),
            _ => None,
        }
    }
}

/// Returns whether a text has the form `OWNER/NAME`, and can stand in a URL as it is.
pub fn is_repo_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
