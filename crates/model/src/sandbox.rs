//! The kinds of sandbox, and what a policy lets into one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::de::DeTable;

use crate::toml_reader::{Reader, Value};
use crate::{AllowedHost, AllowedHosts};

/// Each preset's name, and the hosts that its package manager downloads from.
pub const PRESETS: [(&str, &[&str]); 6] = [
    ("cargo", &["index.crates.io", "static.crates.io"]),
    ("npm", &["registry.npmjs.org", "registry.yarnpkg.com"]),
    ("pypi", &["pypi.org", "files.pythonhosted.org"]),
    ("go", &["proxy.golang.org", "sum.golang.org"]),
    ("rubygems", &["rubygems.org", "index.rubygems.org"]),
    ("github", &["github.com", "codeload.github.com", "*.githubusercontent.com"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    Bubblewrap,
    Microvm,
    Srt,
    /// No isolation at all.
    None,
}

/// The table `[sandbox]` of a policy. This is cached in a format without field names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxRules {
    /// With those of the presets and mirrors.
    pub hosts: AllowedHosts,
    /// A preset's name, and the URL that stands in for its registry.
    pub mirrors: Vec<(String, String)>,
    pub certificates: Vec<String>,
    /// The variables that keep their values.
    pub variables: Vec<String>,
    pub set: Vec<(String, String)>,
    /// What may be read although it would be masked, or lies outside.
    pub files: Vec<String>,
    pub timeout_seconds: Option<u64>,
    pub output_mb: Option<u64>,
    pub memory_mb: Option<u64>,
}

impl Backend {
    pub const ALL: [Self; 4] = [Self::Bubblewrap, Self::Microvm, Self::Srt, Self::None];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Microvm => "microvm",
            Self::Srt => "srt",
            Self::None => "none",
        }
    }

    pub fn read(reader: &Reader, value: Option<&crate::toml_reader::Value>) -> Option<Self> {
        let backend = Self::from_name(&reader.text(value)?);
        if backend.is_none() {
            let cure = "write \"bubblewrap\", \"microvm\", \"srt\" or \"none\"";
            reader.reject(value?, "this is no kind of sandbox", cure);
        }
        backend
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|backend| backend.name().eq_ignore_ascii_case(name))
    }

    pub fn usual() -> Self {
        if cfg!(target_os = "linux") { Self::Bubblewrap } else { Self::Srt }
    }
}

impl SandboxRules {
    pub const KEYS: [&str; 10] = [
        "presets",
        "hosts",
        "mirrors",
        "ca",
        "variables",
        "set",
        "files",
        "timeout_seconds",
        "output_mb",
        "memory_mb",
    ];
    pub const MIRRORED: [&str; 4] = ["cargo", "npm", "pypi", "go"];

    pub fn read<'a>(reader: &Reader<'a>, table: &DeTable<'a>) -> Self {
        let [presets, hosts, mirrors, ca, variables, set, files, timeout, output, memory] =
            reader.fields(table, Self::KEYS);
        let mut hosts = AllowedHosts::read(reader, hosts);
        for item in reader.list(presets) {
            let name = reader.text(Some(item)).unwrap_or_default();
            match PRESETS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
                Some((_, listed)) => {
                    hosts.0.extend(listed.iter().filter_map(|host| AllowedHost::parse(host)))
                }
                None => {
                    let names = PRESETS.map(|(name, _)| name).join(", ");
                    reader.reject(
                        item,
                        format!("there is no preset `{name}`"),
                        format!("use one of: {names}"),
                    );
                }
            }
        }
        let mirrors =
            reader.table(mirrors).map(|table| reader.fields(table, Self::MIRRORED)).unwrap_or_default();
        let mirror = |(name, value): (&str, Option<&Value>)| {
            let url = reader.text(value)?;
            let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
            match authority.and_then(AllowedHost::parse).filter(|_| !url.contains(['"', '\\', '\n'])) {
                Some(host) => hosts.0.push(host),
                None => reader.reject(
                    value?,
                    "this is not a mirror's URL",
                    "write it as in https://HOST/PATH, with no password",
                ),
            }
            Some((name.into(), url))
        };
        let mirrors = Self::MIRRORED.into_iter().zip(mirrors).filter_map(mirror).collect();
        let assigned = reader.table(set).into_iter().flatten();
        let limit = |value| reader.number(value).map(i64::unsigned_abs);
        Self {
            hosts,
            mirrors,
            certificates: reader.texts(ca),
            variables: reader.texts(variables),
            set: assigned
                .map(|(name, value)| {
                    (name.get_ref().to_string(), reader.text(Some(value)).unwrap_or_default())
                })
                .collect(),
            files: reader.texts(files),
            timeout_seconds: limit(timeout),
            output_mb: limit(output),
            memory_mb: limit(memory),
        }
    }

    /// Returns whether it lets anything in, and does not only set limits.
    pub fn opens_anything(&self) -> bool {
        *self
            != Self {
                timeout_seconds: self.timeout_seconds,
                output_mb: self.output_mb,
                memory_mb: self.memory_mb,
                ..Self::default()
            }
    }

    /// Adds the rules of a narrower scope, whose limits replace these.
    pub fn widen(&mut self, narrower: Self) {
        self.hosts.0.extend(narrower.hosts.0);
        self.mirrors.extend(narrower.mirrors);
        self.certificates.extend(narrower.certificates);
        self.variables.extend(narrower.variables);
        self.set.extend(narrower.set);
        self.files.extend(narrower.files);
        self.timeout_seconds = narrower.timeout_seconds.or(self.timeout_seconds);
        self.output_mb = narrower.output_mb.or(self.output_mb);
        self.memory_mb = narrower.memory_mb.or(self.memory_mb);
    }
}
