//! What an agent must return: a plan, a report or a review. An answer that differs in any way is refused.

use std::collections::BTreeSet;

use jarvis_model::text::{clip, printable};
use jarvis_model::{is_secret_in_code, redact};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Purpose;
use crate::wave::Account;

/// A plan must fit whole into what the registry shows of a request.
const MAX_PLAN_BYTES: usize = 14_000;
const MAX_ANSWER_BYTES: usize = 100_000;
const MAX_CRITERIA: usize = 40;
const MAX_LESSONS: usize = 10;
const MAX_ID_BYTES: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub summary: String,
    pub steps: Vec<String>,
    pub criteria: Vec<Criterion>,
    pub questions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    /// A command that exits with 0 if it is met.
    #[serde(deserialize_with = "Option::deserialize")]
    pub check: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub summary: String,
    pub criteria: Vec<Claim>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub blocked_on: Option<String>,
    pub lessons: Vec<String>,
    /// What a wave's worker returns to its lead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
}

/// What the agent says of one criterion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub id: String,
    pub status: Status,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CriterionStatus")]
pub enum Status {
    Met,
    NotMet,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    pub summary: String,
    /// What must change before the work can be accepted.
    pub faults: Vec<String>,
}

/// Returns the JSON Schema of an answer, in the narrow form that every vendor's structured output takes.
pub fn schema(purpose: Purpose, in_wave: bool) -> Value {
    fn object(properties: Value) -> Value {
        let names =
            Vec::from_iter(properties.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
        json!({"type": "object", "properties": properties, "required": names, "additionalProperties": false})
    }
    let list = |items: Value| json!({"type": "array", "items": items});
    let (text, optional) = (json!({"type": "string"}), json!({"type": ["string", "null"]}));
    let texts = list(text.clone());
    object(match purpose {
        Purpose::Plan => {
            let criteria = list(object(json!({"id": text, "text": text, "check": optional})));
            json!({"summary": text, "steps": texts, "criteria": criteria, "questions": texts})
        }
        Purpose::Work => {
            let status = json!({"type": "string", "enum": ["met", "not_met", "unknown"]});
            let criteria = list(object(json!({"id": text, "status": status, "evidence": text})));
            let mut report =
                json!({"summary": text, "criteria": criteria, "blocked_on": optional, "lessons": texts});
            if in_wave {
                report["account"] =
                    object(json!({"tried": texts, "rejected": texts, "not_run": texts, "next": text}));
            }
            report
        }
        Purpose::Lead => {
            let criteria = list(object(json!({"text": text, "check": optional})));
            let task = json!({"name": text, "job": text, "role": optional, "after": texts, "paths": texts, "criteria": criteria});
            json!({"summary": text, "tasks": list(object(task))})
        }
        Purpose::Review => json!({"summary": text, "faults": texts}),
    })
}

impl Plan {
    pub fn read(answer: &str) -> Result<Self, String> {
        read::<Self>(answer)?.checked()
    }

    /// Returns it with its secrets masked, unless it cannot be approved.
    pub(crate) fn checked(self) -> Result<Self, String> {
        let mut plan = self;
        let texts = plan.criteria.iter_mut().map(|criterion| &mut criterion.text);
        mask(texts.chain([&mut plan.summary]).chain(&mut plan.steps).chain(&mut plan.questions));
        require_filled("summary", [&plan.summary])?;
        require_filled("steps", &plan.steps)?;
        require_filled("questions", &plan.questions)?;
        require_filled(
            "criteria",
            plan.criteria.iter().flat_map(|one| [&one.id, &one.text].into_iter().chain(&one.check)),
        )?;
        require_distinct(plan.criteria.iter().map(|criterion| &criterion.id))?;
        let (text, mut checks) = (plan.text(), plan.criteria.iter().flat_map(|criterion| &criterion.check));
        let fault = if plan.questions.is_empty() && (plan.steps.is_empty() || plan.criteria.is_empty()) {
            "a plan without questions needs at least one step and one criterion".into()
        } else if plan.criteria.len() > MAX_CRITERIA || text.len() > MAX_PLAN_BYTES {
            format!("a plan may have {MAX_CRITERIA} criteria and {MAX_PLAN_BYTES} bytes")
        } else if plan
            .criteria
            .iter()
            .any(|one| one.id.len() > MAX_ID_BYTES || one.id.contains(char::is_control))
        {
            "a criterion's `id` must be a short name, such as C1".into()
        } else if checks.clone().any(|check| check.lines().any(is_secret_in_code)) {
            "a `check` holds a secret".into()
        } else if checks.any(|check| printable(check) != *check) {
            "a `check` holds a character that cannot be shown".into()
        } else {
            return Ok(plan);
        };
        Err(fault)
    }

    /// Returns it as a person or an agent reads it. No line of its own text can pass for one of the form's.
    pub fn text(&self) -> String {
        let inset = |text: &str| text.trim().replace('\n', "\n        ");
        let mut lines = vec![inset(&self.summary)];
        let steps = (1..).zip(&self.steps).map(|(number, step)| format!("  {number}. {}", inset(step)));
        let criteria = self.criteria.iter().map(|Criterion { id, text, check }| {
            let check = check.as_deref().map_or("none; it rests on the agent's word".into(), inset);
            format!("  {id}: {}\n      check: {check}", inset(text))
        });
        let questions = self.questions.iter().map(|question| format!("  - {}", inset(question)));
        for (title, items) in [
            ("Steps", Vec::from_iter(steps)),
            ("Criteria", criteria.collect()),
            ("Questions", questions.collect()),
        ] {
            lines.extend((!items.is_empty()).then(|| format!("{title}:")).into_iter().chain(items));
        }
        lines.join("\n")
    }
}

impl Report {
    pub fn read(answer: &str, plan: &Plan) -> Result<Self, String> {
        let mut report: Self = read(answer)?;
        require_filled("summary", [&report.summary])?;
        require_filled("lessons", &report.lessons)?;
        require_distinct(report.criteria.iter().map(|claim| &claim.id))?;
        let planned: BTreeSet<_> = plan.criteria.iter().map(|criterion| &criterion.id).collect();
        let claimed: BTreeSet<_> = report.criteria.iter().map(|claim| &claim.id).collect();
        if let Some(id) = claimed.difference(&planned).next() {
            return Err(format!("the plan has no criterion `{}`", clip(id, MAX_ID_BYTES)));
        } else if let Some(id) = planned.difference(&claimed).next() {
            return Err(format!("criterion `{id}` is missing"));
        } else if let Some(claim) = report
            .criteria
            .iter()
            .find(|claim| claim.status == Status::Met && claim.evidence.trim().is_empty())
        {
            return Err(format!("criterion `{}` is called met with no evidence", claim.id));
        } else if report.lessons.len() > MAX_LESSONS {
            return Err(format!("there may be {MAX_LESSONS} lessons"));
        }
        report.blocked_on.take_if(|reason| {
            ["", "none", "null", "nothing", "n/a"]
                .contains(&reason.trim().trim_end_matches('.').to_lowercase().as_str())
        });
        let evidence = report.criteria.iter_mut().map(|claim| &mut claim.evidence);
        mask(evidence.chain([&mut report.summary]).chain(&mut report.blocked_on).chain(&mut report.lessons));
        report.account = report.account.map(Account::cut);
        Ok(report)
    }
}

impl Review {
    pub fn read(answer: &str) -> Result<Self, String> {
        let mut review: Self = read(answer)?;
        require_filled("summary", [&review.summary])?;
        require_filled("faults", &review.faults)?;
        mask(review.faults.iter_mut().chain([&mut review.summary]));
        Ok(review)
    }
}

/// Reads a message that is one JSON object, or whose last fenced block is.
pub(crate) fn read<T: DeserializeOwned>(answer: &str) -> Result<T, String> {
    let answer = answer.trim();
    if answer.len() > MAX_ANSWER_BYTES {
        return Err(format!("the answer is longer than {MAX_ANSWER_BYTES} bytes"));
    }
    let lines: Vec<_> = answer.lines().collect();
    let block =
        lines.rsplit(|line| line.trim_start().starts_with("```")).nth(1).map(|block| block.join("\n"));
    let json = block.as_deref().unwrap_or(answer).trim();
    if !json.starts_with('{') {
        return Err("the answer is not a JSON object".into());
    }
    serde_json::from_str(json).map_err(|error| clip(&redact(&error.to_string()), 300).into())
}

fn require_filled<'a>(field: &str, texts: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    match texts.into_iter().any(|text| text.trim().is_empty()) {
        true => Err(format!("`{field}` holds an empty text")),
        false => Ok(()),
    }
}

fn require_distinct<'a>(mut ids: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    ids.find(|id| !seen.insert(*id))
        .map_or(Ok(()), |id| Err(format!("criterion `{}` is there twice", clip(id, MAX_ID_BYTES))))
}

fn mask<'a>(texts: impl Iterator<Item = &'a mut String>) {
    texts.for_each(|text| *text = redact(text));
}
