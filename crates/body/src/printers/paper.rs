//! A paper printer, through IPP.
//!
//! A job's ID is its number, followed by its tag if Jarvis sent it.

use std::io::Cursor;

use ipp::attribute::{IppAttribute, IppAttributeGroup};
use ipp::model::{DelimiterTag, IppVersion, Operation};
use ipp::parser::{IppParseError, IppParser};
use ipp::request::IppRequestResponse;
use ipp::value::IppValue;
use jarvis_model::AllowedHosts;
use jarvis_model::printer::{Printer, PrinterKind};
use jarvis_model::text::clip;

use super::link::Link;
use super::{Job, JobState, NEVER, PrinterState, Sent, Status, Tag, format, shown, with_grace};
use crate::{BodyError, Halt};

const USUAL_PORT: u16 = 631;
const USUAL_PATH: &str = "ipp/print";
/// A print server shows a job's name only to the user who sent it, so this is the same in every request.
const USER: &str = "jarvis";
const MAX_NAME_BYTES: usize = 100;
const PRINTER_FACTS: [&str; 6] = [
    "printer-state",
    "printer-state-reasons",
    "printer-state-message",
    "printer-is-accepting-jobs",
    "document-format-supported",
    "operations-supported",
];
const JOB_FACTS: [&str; 4] = ["job-id", "job-name", "job-state", "job-state-reasons"];
// These are status codes of RFC 8011.
const FIRST_FAILURE: i16 = 0x100;
const NOT_POSSIBLE: i16 = 0x404;
const NOT_FOUND: i16 = 0x406;
const GONE: i16 = 0x407;
const BUSY: i16 = 0x507;

pub struct Paper {
    link: Link,
    /// Where requests go, and what the printer is called inside them.
    http_url: String,
    ipp_url: String,
}

type Fields = Vec<(&'static str, Result<IppValue, IppParseError>)>;

/// One group of a reply's attributes.
#[derive(Clone, Copy)]
struct Facts<'a>(Option<&'a IppAttributeGroup>);

impl Paper {
    pub fn new(printer: &Printer, allowed: &AllowedHosts, key: Option<String>) -> Result<Self, BodyError> {
        let (http_url, ipp_url) = addresses(&printer.url);
        let key = key.map(|key| ("Authorization", format!("Bearer {key}")));
        Ok(Self { link: Link::new(&printer.name, &http_url, allowed, key)?, http_url, ipp_url })
    }

    pub fn status(&self, halt: Halt) -> Result<Status, BodyError> {
        let reply = self.describe(halt)?;
        let facts = Facts::of(&reply, DelimiterTag::PrinterAttributes);
        Ok(Status {
            printer: self.link.printer.clone(),
            kind: PrinterKind::Ipp,
            state: facts.printer_state(),
            detail: facts.printer_detail(),
            formats: facts.texts("document-format-supported"),
            jobs: self.open_jobs(halt)?,
        })
    }

    pub fn print(&self, name: &str, tag: &Tag, bytes: &[u8], halt: Halt) -> Result<Sent, BodyError> {
        let (reply, printer) = (self.describe(halt)?, &self.link.printer);
        let facts = Facts::of(&reply, DelimiterTag::PrinterAttributes);
        // A job for a printer that has stopped would come out hours later, when nobody expects it.
        if facts.printer_state() == PrinterState::Unavailable {
            let message = format!("{printer} takes no jobs now: {}", facts.printer_detail());
            return Err(BodyError::failed(message, "see to the printer, and print again"));
        }
        let taken = facts.texts("document-format-supported");
        let kind = format::of_document(bytes);
        let Some(kind) = kind.filter(|kind| taken.iter().any(|taken| taken.split(';').next() == Some(kind)))
        else {
            let message = format!(
                "{name} is {}, which {printer} does not take",
                kind.unwrap_or("in an unknown format")
            );
            return Err(BodyError::failed(message, format!("convert it to one of: {}", taken.join(", "))));
        };
        let can = |operation: Operation| {
            facts.numbers("operations-supported").any(|known| known == operation as i32)
        };
        let has_two_steps = can(Operation::CreateJob) && can(Operation::SendDocument);
        Ok(self.submit(name, tag, (kind, bytes), has_two_steps, halt))
    }

    pub fn job(&self, id: &str, halt: Halt) -> Result<Job, BodyError> {
        let fields = vec![("job-id", Ok(IppValue::Integer(self.number(id)?))), wanted(&JOB_FACTS)];
        let reply = self.ask(Operation::GetJobAttributes, fields, &[], &[NOT_FOUND, GONE], halt)?;
        let found = self.job_of(Facts::of(&reply, DelimiterTag::JobAttributes));
        // A printer that was switched off counts from 1 again.
        let same = found.filter(|job| Tag::find(id).is_none_or(|tag| Tag::find(&job.id) == Some(tag)));
        Ok(same.unwrap_or_else(|| Job {
            printer: self.link.printer.clone(),
            id: id.into(),
            state: JobState::Unknown,
            detail: String::new(),
            percent: None,
        }))
    }

    /// Returns the ID of the job with this tag, unless it has ended or never began.
    pub fn find(&self, tag: &Tag) -> Result<Option<String>, BodyError> {
        Ok(self.open_jobs(NEVER)?.into_iter().map(|job| job.id).find(|id| id.ends_with(&tag.0)))
    }

    /// A job that has ended meanwhile is no error: the next look shows it.
    pub fn cancel(&self, id: &str) -> Result<(), BodyError> {
        let fields = vec![("job-id", Ok(IppValue::Integer(self.number(id)?)))];
        self.ask(Operation::CancelJob, fields, &[], &[NOT_POSSIBLE, NOT_FOUND, GONE], NEVER).map(drop)
    }

    /// Where the printer can, the job is made first, so that it is known before any of the document leaves.
    fn submit(
        &self,
        name: &str,
        tag: &Tag,
        document: (&str, &[u8]),
        has_two_steps: bool,
        halt: Halt,
    ) -> Sent {
        let title = format!("{} {}", tag.0, clip(&shown(name), MAX_NAME_BYTES));
        let title = ("job-name", IppValue::new_name_without_language(title));
        let (kind, bytes) = (("document-format", IppValue::new_mime_media_type(document.0)), document.1);
        let number_in = |reply: IppRequestResponse| {
            Facts::of(&reply, DelimiterTag::JobAttributes).numbers("job-id").next().ok_or_else(|| {
                BodyError::failed(
                    format!("{} gave the job no number", self.link.printer),
                    "look at the printer",
                )
            })
        };
        let number = if has_two_steps {
            let number =
                number_in(self.ask(Operation::CreateJob, vec![title], &[], &[], &with_grace(halt))?)?;
            let fields = vec![
                ("job-id", Ok(IppValue::Integer(number))),
                kind,
                ("last-document", Ok(IppValue::Boolean(true))),
            ];
            self.ask(Operation::SendDocument, fields, bytes, &[], halt)?;
            number
        } else {
            number_in(self.ask(Operation::PrintJob, vec![title, kind], bytes, &[], &with_grace(halt))?)?
        };
        Ok(format!("{number}-{}", tag.0))
    }

    fn describe(&self, halt: Halt) -> Result<IppRequestResponse, BodyError> {
        self.ask(Operation::GetPrinterAttributes, vec![wanted(&PRINTER_FACTS)], &[], &[], halt)
    }

    fn open_jobs(&self, halt: Halt) -> Result<Vec<Job>, BodyError> {
        let reply = self.ask(Operation::GetJobs, vec![wanted(&JOB_FACTS)], &[], &[], halt)?;
        let groups = reply.attributes().groups_of(DelimiterTag::JobAttributes);
        let jobs = groups.filter_map(|group| self.job_of(Facts(Some(group))));
        Ok(jobs.filter(|job| !job.state.has_ended()).collect())
    }

    fn job_of(&self, facts: Facts) -> Option<Job> {
        let (number, reasons) = (facts.numbers("job-id").next()?, facts.texts("job-state-reasons"));
        let is_ending = reasons.iter().any(|reason| reason == "processing-to-stop-point");
        let state = match facts.numbers("job-state").next()? {
            3..=6 if is_ending => JobState::Cancelling,
            3 | 4 => JobState::Waiting,
            5 => JobState::Printing,
            6 => JobState::Paused,
            7 => JobState::Cancelled,
            8 => JobState::Unfinished,
            9 => JobState::Completed,
            _ => JobState::Unknown,
        };
        let tag = Tag::find(&facts.texts("job-name").concat());
        Some(Job {
            printer: self.link.printer.clone(),
            id: tag.map_or_else(|| number.to_string(), |tag| format!("{number}-{}", tag.0)),
            state,
            detail: reasons.join(", "),
            percent: None,
        })
    }

    fn number(&self, id: &str) -> Result<i32, BodyError> {
        let (number, tag) = id.split_once('-').map_or((id, None), |(number, tag)| (number, Some(tag)));
        number.parse().ok().filter(|_| tag.is_none_or(|tag| Tag::find(tag).is_some())).ok_or_else(|| {
            let message = format!("`{}` is not the ID of a job on {}", shown(id), self.link.printer);
            BodyError::failed(message, "take the ID from the printer's status")
        })
    }

    /// Sends one operation. Any status but success and the `expected` ones is an error.
    fn ask(
        &self,
        operation: Operation,
        fields: Fields,
        document: &[u8],
        expected: &[i16],
        halt: Halt,
    ) -> Result<IppRequestResponse, BodyError> {
        let printer = &self.link.printer;
        let mut body = self.encode(operation, fields).map_err(|error| {
            BodyError::failed(
                format!("cannot write to {printer}: {error}"),
                format!("check `url` under [printers.{printer}]"),
            )
        })?;
        body.extend_from_slice(document);
        let reply = self.link.send("POST", &self.http_url, Some(("application/ipp", body)), halt)?;
        let parsed =
            IppParser::new(Cursor::new(reply.body.clone())).parse().ok().filter(|_| reply.status == 200);
        let parsed = parsed.ok_or_else(|| self.link.strange(&reply))?;
        match parsed.header().operation_or_status {
            code if (0..FIRST_FAILURE).contains(&code) || expected.contains(&code) => Ok(parsed),
            BUSY => Err(BodyError::failed(format!("{printer} is busy"), "print again when its job is done")),
            code => {
                let words =
                    Facts::of(&parsed, DelimiterTag::OperationAttributes).texts("status-message").concat();
                let message = format!("{printer} refused, with status {code:#06x}: {words}");
                Err(BodyError::failed(
                    message,
                    format!("look at the printer, and at `url` under [printers.{printer}]"),
                ))
            }
        }
    }

    fn encode(&self, operation: Operation, fields: Fields) -> Result<Vec<u8>, IppParseError> {
        let mut request = IppRequestResponse::new(IppVersion::v1_1(), operation, None)?;
        let target = ("printer-uri", IppValue::new_uri(&self.ipp_url));
        let user = ("requesting-user-name", IppValue::new_name_without_language(USER));
        let (job, others): (Fields, Fields) = fields.into_iter().partition(|(name, _)| *name == "job-id");
        for (name, value) in [target].into_iter().chain(job).chain([user]).chain(others) {
            request
                .attributes_mut()
                .add(DelimiterTag::OperationAttributes, IppAttribute::with_name(name, value?)?);
        }
        Ok(request.to_bytes().into())
    }
}

impl<'a> Facts<'a> {
    fn of(reply: &'a IppRequestResponse, group: DelimiterTag) -> Self {
        Self(reply.attributes().first_of(group))
    }

    fn values(self, name: &str) -> impl Iterator<Item = &'a IppValue> {
        self.0.and_then(|group| group.get(name)).into_iter().flat_map(IppAttribute::value)
    }

    fn texts(self, name: &str) -> Vec<String> {
        let texts = self.values(name).map(|value| shown(&value.to_string()));
        texts.filter(|text| !text.is_empty() && text != "none").collect()
    }

    fn numbers(self, name: &str) -> impl Iterator<Item = i32> {
        self.values(name).filter_map(|value| value.as_integer().or(value.as_enum()).copied())
    }

    fn printer_state(self) -> PrinterState {
        let refuses =
            self.values("printer-is-accepting-jobs").any(|value| *value == IppValue::Boolean(false));
        match self.numbers("printer-state").next() {
            Some(3) if !refuses => PrinterState::Ready,
            Some(4) => PrinterState::Busy,
            _ => PrinterState::Unavailable,
        }
    }

    fn printer_detail(self) -> String {
        [self.texts("printer-state-message"), self.texts("printer-state-reasons")].concat().join(", ")
    }
}

fn wanted(names: &[&str]) -> (&'static str, Result<IppValue, IppParseError>) {
    let keywords = names.iter().map(|name| IppValue::new_keyword(*name)).collect::<Result<_, _>>();
    ("requested-attributes", keywords.map(IppValue::Array))
}

/// Returns a printer's URL for HTTP and for IPP, whose schemes have different usual ports.
fn addresses(url: &str) -> (String, String) {
    let (scheme, rest) = url.split_once("://").unwrap_or(("ipp", url));
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (secure, port) = match scheme {
        "http" => ("", 80),
        "https" => ("s", 443),
        "ipps" => ("s", USUAL_PORT),
        _ => ("", USUAL_PORT),
    };
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let host = if has_port { host.into() } else { format!("{host}:{port}") };
    let path = if path.is_empty() { USUAL_PATH } else { path };
    (format!("http{secure}://{host}/{path}"), format!("ipp{secure}://{host}/{path}"))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use ipp::model::StatusCode;
    use jarvis_model::AllowedHost;

    use super::*;

    #[test]
    fn a_printer_that_cannot_make_a_job_first_gets_it_in_one_request() {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let host = server.server_addr().to_string();
        let printer =
            Printer { name: "old".into(), kind: PrinterKind::Ipp, url: format!("ipp://{host}"), key: None };
        let paper =
            Paper::new(&printer, &AllowedHosts(vec![AllowedHost::parse(&host).unwrap()]), None).unwrap();
        let printer_thread = std::thread::spawn(move || {
            let mut reply =
                IppRequestResponse::new_response(IppVersion::v1_1(), StatusCode::SuccessfulOk, 1).unwrap();
            let text = IppValue::new_mime_media_type("text/plain").unwrap();
            for (group, name, value) in [
                (DelimiterTag::PrinterAttributes, "printer-state", IppValue::Enum(3)),
                (DelimiterTag::PrinterAttributes, "document-format-supported", text),
                (DelimiterTag::JobAttributes, "job-id", IppValue::Integer(7)),
            ] {
                reply.attributes_mut().add(group, IppAttribute::with_name(name, value).unwrap());
            }
            [(); 2].map(|()| {
                let (mut request, mut body) = (server.recv().unwrap(), Vec::new());
                request.as_reader().read_to_end(&mut body).unwrap();
                request.respond(tiny_http::Response::from_data(reply.to_bytes())).unwrap();
                let (asked, mut document) =
                    (IppParser::new(Cursor::new(body)).parse().unwrap(), String::new());
                let operation = asked.header().operation_or_status;
                asked.into_payload().read_to_string(&mut document).unwrap();
                (operation, document)
            })
        });
        let sent = paper.print("a.txt", &Tag("jarvis-0a1b2c3d".into()), b"Hello", NEVER);
        assert_eq!(sent.unwrap().unwrap(), "7-jarvis-0a1b2c3d");
        let expected = [
            (Operation::GetPrinterAttributes as i16, String::new()),
            (Operation::PrintJob as i16, "Hello".into()),
        ];
        assert_eq!(printer_thread.join().unwrap(), expected);
    }

    #[test]
    fn each_scheme_has_its_usual_port() {
        for (url, http, ipp) in [
            ("ipp://a.local", "http://a.local:631/ipp/print", "ipp://a.local:631/ipp/print"),
            ("ipps://[fd00::1]/p", "https://[fd00::1]:631/p", "ipps://[fd00::1]:631/p"),
            ("http://a.local/p", "http://a.local:80/p", "ipp://a.local:80/p"),
            ("https://[fd00::1]:8/p", "https://[fd00::1]:8/p", "ipps://[fd00::1]:8/p"),
        ] {
            assert_eq!(addresses(url), (http.into(), ipp.into()));
        }
    }
}
