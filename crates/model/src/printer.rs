//! The printers that the user has named.

use crate::Secret;
use crate::provider::{read_key, read_url};
use crate::toml_reader::{Reader, Value};

/// One of the settings' tables `[printers.NAME]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printer {
    /// In lower case.
    pub name: String,
    pub kind: PrinterKind,
    pub url: String,
    pub key: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PrinterKind {
    /// Paper.
    Ipp,
    /// 3D.
    OctoPrint,
}

impl Printer {
    /// Returns the printers that can be used. A fault in one costs only that one.
    pub fn read_all<'a>(reader: &Reader<'a>, value: Option<&Value<'a>>) -> Vec<Self> {
        let mut printers: Vec<Self> = Vec::new();
        for (name, value) in reader.table(value).into_iter().flatten() {
            let name = name.get_ref().to_lowercase();
            if printers.iter().any(|printer| printer.name == name) {
                reader.reject(value, format!("two printers are called `{name}`"), "rename one of them");
            } else {
                printers.extend(Self::read(reader, name, value));
            }
        }
        printers
    }

    fn read<'a>(reader: &Reader<'a>, name: String, value: &Value<'a>) -> Option<Self> {
        let [kind, url, key, variable, command] =
            reader.fields(reader.table(Some(value))?, ["kind", "url", "key", "key_variable", "key_command"]);
        let (place, key) = (kind.unwrap_or(value), read_key(reader, [key, variable, command]));
        let (kind, schemes, example): (_, &[&str], _) =
            match reader.text(kind).unwrap_or_default().to_lowercase().as_str() {
                "ipp" => {
                    (PrinterKind::Ipp, &["ipp", "ipps", "http", "https"], "ipp://printer.local/ipp/print")
                }
                "octoprint" => (PrinterKind::OctoPrint, &["http", "https"], "http://octopi.local"),
                _ => {
                    let cure = "write kind = \"ipp\" for paper, or \"octoprint\" for 3D";
                    reader.reject(place, "this printer has no known kind", cure);
                    return None;
                }
            };
        let Some(url) = url else {
            reader.reject(place, "this printer has no URL", format!("add url = \"{example}\""));
            return None;
        };
        Some(Self { name, kind, url: read_url(reader, url, schemes, example)?, key })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_faulty_printer_costs_only_itself() {
        let text = "[printers.a]\nkind = 'laser'\n\
                    [printers.b]\nkind = 'octoprint'\nurl = 'ipp://b.local'\n\
                    [printers.c]\nkind = 'ipp'\n\
                    [printers.Shed]\nkind = 'OctoPrint'\nurl = 'HTTP://shed.local'\nkey_variable = 'SHED'\n";
        let (reader, table) = Reader::open(Path::new("jarvis.toml"), text).unwrap();
        let [printers] = reader.fields(&table, ["printers"]);
        let shed = Printer {
            name: "shed".into(),
            kind: PrinterKind::OctoPrint,
            url: "http://shed.local".into(),
            key: Some(Secret::Variable("SHED".into())),
        };
        assert_eq!(Printer::read_all(&reader, printers), [shed]);
        let mut lines: Vec<_> = reader.finish().iter().map(|problem| problem.line).collect();
        lines.sort_unstable();
        assert_eq!(lines, [2, 5, 7]);
    }
}
