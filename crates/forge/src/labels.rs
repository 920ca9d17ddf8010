//! Setting Jarvis's own labels. GitHub knows a label by its name, and Gitea by its number.

use jarvis_gate::Permit;
use jarvis_model::ForgeKind::{GitHub, Gitea};
use serde_json::{Value, json};

use crate::client::unless;
use crate::{Forge, Outcome, encoded, text};

const COLOUR: &str = "#5b7c99";

impl Forge {
    /// Gives an issue the label `wanted`, and takes off each other that `is_stale` picks. It can be done twice.
    pub fn relabel(
        &self,
        permit: &Permit,
        number: u64,
        wanted: Option<&str>,
        is_stale: impl Fn(&str) -> bool,
    ) -> Outcome<()> {
        let url = self.url(format_args!("/issues/{number}/labels"));
        let (present, is_wanted) = (self.client.list(&url, None)?, |label: &Value| is_named(label, wanted));
        if let Some(name) = wanted.filter(|_| !present.iter().any(is_wanted)) {
            let label = if self.address.kind == GitHub { json!(name) } else { self.number_of(permit, name)? };
            self.client.write(permit, "POST", &url, Some(json!({"labels": [label]})))?;
        }
        for label in present.iter().filter(|label| !is_wanted(label) && is_stale(&text(&label["name"]))) {
            let name = if self.address.kind == Gitea {
                label["id"].to_string()
            } else {
                encoded(&text(&label["name"]))
            };
            unless(&[404], self.client.write(permit, "DELETE", &format!("{url}/{name}"), None))?;
        }
        Ok(())
    }

    fn number_of(&self, permit: &Permit, name: &str) -> Outcome<Value> {
        let url = self.url("/labels");
        // Gitea would make two labels of one name for two tasks at once.
        let _alone = self.client.labelling.lock();
        let label = match self.client.list(&url, None)?.into_iter().find(|label| is_named(label, Some(name)))
        {
            Some(known) => known,
            None => self.client.write(permit, "POST", &url, Some(json!({"name": name, "color": COLOUR})))?,
        };
        Ok(label["id"].clone())
    }
}

fn is_named(label: &Value, name: Option<&str>) -> bool {
    name.is_some_and(|name| text(&label["name"]).eq_ignore_ascii_case(name))
}
