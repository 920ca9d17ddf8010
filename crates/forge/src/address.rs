//! Where a repository is, from its card and its remote.

use jarvis_model::{ForgeKind, ForgeRules, is_repo_name};

const GITHUB: &str = "https://github.com";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub kind: ForgeKind,
    /// The top of the forge's pages, and of its API, with no slash at the end.
    pub web: String,
    pub api: String,
    /// `OWNER/NAME`.
    pub repo: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("its remote is on no forge")]
    NoRemote,
    #[error("which kind of forge {0} is cannot be told")]
    UnknownKind(String),
}

/// The address of an issue's page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueLink {
    pub repo_url: String,
    pub number: u64,
}

impl Address {
    pub fn of(rules: &ForgeRules, remote: Option<&str>) -> Result<Self, AddressError> {
        let (own_web, own_repo) = remote.and_then(split_remote).unzip();
        let repo = rules.repo.clone().or(own_repo).ok_or(AddressError::NoRemote)?;
        let given = rules
            .url
            .as_deref()
            .map(|url| lowercase_host(url.trim_end_matches('/').trim_end_matches(".git")));
        let given = given.or(own_web).ok_or(AddressError::NoRemote)?;
        // People also paste the address of the repository, or of the API.
        let web = match given.to_ascii_lowercase().strip_suffix(&format!("/{}", repo.to_ascii_lowercase())) {
            Some(start) => &given[..start.len()],
            None => given.trim_end_matches("/api/v3").trim_end_matches("/api/v1"),
        };
        let web = if web == "https://api.github.com" || web == "http://github.com" { GITHUB } else { web };
        let (scheme, host) = web.split_once("://").unwrap_or_default();
        let is_cloud = web == GITHUB || host.ends_with(".ghe.com");
        let ends = |path: &str| {
            given.ends_with(path) || rules.api.iter().any(|api| api.trim_end_matches('/').ends_with(path))
        };
        let kind = match rules.kind {
            Some(kind) => kind,
            None if is_cloud || ends("/api/v3") || host.starts_with("github.") => ForgeKind::GitHub,
            None if ends("/api/v1")
                || ["codeberg.org", "gitea.", "forgejo."].iter().any(|start| host.starts_with(start)) =>
            {
                ForgeKind::Gitea
            }
            None => return Err(AddressError::UnknownKind(host.into())),
        };
        let api = match (&rules.api, kind) {
            (Some(api), _) => api.trim_end_matches('/').into(),
            (None, ForgeKind::GitHub) if is_cloud => format!("{scheme}://api.{host}"),
            (None, ForgeKind::GitHub) => format!("{web}/api/v3"),
            (None, ForgeKind::Gitea) => format!("{web}/api/v1"),
        };
        Ok(Self { kind, web: web.into(), api, repo })
    }

    pub fn repo_url(&self) -> String {
        format!("{}/{}", self.web, self.repo)
    }

    pub fn pull_url(&self, number: u64) -> String {
        format!(
            "{}/{}/{number}",
            self.repo_url(),
            if self.kind == ForgeKind::GitHub { "pull" } else { "pulls" }
        )
    }

    pub fn host(&self) -> &str {
        self.web.split('/').nth(2).unwrap_or_default()
    }

    /// Returns whether it is github.com itself, to which alone the usual variables' tokens belong.
    pub fn is_github_com(&self) -> bool {
        self.web == GITHUB && self.api == "https://api.github.com"
    }

    pub(crate) fn graphql(&self) -> String {
        format!("{}/graphql", self.api.trim_end_matches("/v3"))
    }
}

impl IssueLink {
    pub fn parse(text: &str) -> Option<Self> {
        let page = text.trim().split(['#', '?']).next()?.trim_end_matches('/');
        let (start, number) = page
            .rsplit_once("/issues/")
            .filter(|_| text.starts_with("http") && !text.trim().contains(char::is_whitespace))?;
        let (web, repo) = split_remote(start)?;
        Some(Self { repo_url: format!("{web}/{repo}"), number: number.parse().ok()? })
    }
}

/// Returns the pages' address and the repository of a remote. One over SSH is taken to have its pages on the same host.
fn split_remote(url: &str) -> Option<(String, String)> {
    let (scheme, authority, path) = match url.split_once("://") {
        Some((scheme, rest)) => rest.split_once('/').map(|(authority, path)| (scheme, authority, path))?,
        None => url
            .split_once(':')
            .filter(|(host, _)| host.len() > 1 && !host.contains('/'))
            .map(|(host, path)| ("ssh", host, path))?,
    };
    let host = authority.rsplit('@').next().filter(|host| !host.is_empty())?.to_ascii_lowercase();
    let (scheme, host) = match scheme {
        "http" | "https" => (scheme, host.as_str()),
        _ => ("https", host.split(':').next()?),
    };
    let host = if ["www.github.com", "ssh.github.com"].contains(&host) { "github.com" } else { host };
    let mut parts = Vec::from_iter(path.trim_matches('/').trim_end_matches(".git").split('/'));
    let repo = parts.split_off(parts.len().checked_sub(2)?).join("/");
    let web = parts.iter().fold(format!("{scheme}://{host}"), |web, part| format!("{web}/{part}"));
    is_repo_name(&repo).then_some((web, repo))
}

fn lowercase_host(url: &str) -> String {
    let end = url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at);
    url[..end].to_ascii_lowercase() + &url[end..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_is_found_from_the_remote_or_the_url() {
        let github = "GitHub https://api.github.com acme/shop";
        for (remote, url, wanted) in [
            ("git@github.com:acme/shop.git", "", github),
            ("ssh://git@ssh.github.com:443/acme/shop", "", github),
            ("https://someone:word@WWW.GitHub.com/acme/shop.git/", "", github),
            ("work:acme/shop", "https://GitHub.com/Acme/Shop/", github),
            ("work:acme/shop", "https://api.github.com", github),
            ("https://acme.ghe.com/acme/shop", "", "GitHub https://api.acme.ghe.com acme/shop"),
            (
                "git@code.example:acme/shop",
                "https://code.example/api/v3/",
                "GitHub https://code.example/api/v3 acme/shop",
            ),
            ("git@codeberg.org:acme/shop", "", "Gitea https://codeberg.org/api/v1 acme/shop"),
            (
                "http://gitea.lan:3000/git/acme/shop.git",
                "",
                "Gitea http://gitea.lan:3000/git/api/v1 acme/shop",
            ),
            ("https://github.com.example/acme", "", "its remote is on no forge"),
            ("https://code.example/acme/shop", "", "which kind of forge code.example is cannot be told"),
            ("/srv/git/acme/shop.git", "", "its remote is on no forge"),
            ("git@github.com:../shop", "", "its remote is on no forge"),
        ] {
            let rules =
                ForgeRules { url: Some(url.into()).filter(|_| !url.is_empty()), ..ForgeRules::default() };
            let found = Address::of(&rules, Some(remote));
            assert_eq!(
                found.map_or_else(
                    |error| error.to_string(),
                    |at| format!("{:?} {} {}", at.kind, at.api, at.repo)
                ),
                wanted
            );
        }
    }

    #[test]
    fn only_a_whole_text_is_an_issues_link() {
        let link = IssueLink { repo_url: "https://github.com/acme/shop".into(), number: 7 };
        assert_eq!(IssueLink::parse("https://github.com/acme/shop/issues/7/#issuecomment-1"), Some(link));
        for text in [
            "Fix https://github.com/acme/shop/issues/7",
            "https://github.com/acme/shop/issues/7#a is odd",
            "https://github.com/acme/shop/pull/7",
        ] {
            assert_eq!(IssueLink::parse(text), None, "{text}");
        }
    }
}
