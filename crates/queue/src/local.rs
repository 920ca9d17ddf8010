//! Running a job on this machine, under a warden that ends all of it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use jarvis_model::QueueRules;
use jarvis_sys::fs::{create_private_folder, remove_empty_folders, remove_tree};
use jarvis_sys::lock::lock;
use jarvis_sys::process::warden::{self, Job, Warden};

use crate::steward::{POLL, Steward};
use crate::{
    CODE, Ending, Launch, MACHINE_VARIABLE, MAX_OUTPUT_BYTES, ORDERS_ARGUMENT, QueueError, Stage, Stream,
    TICKET_VARIABLE, results,
};

/// A long job is looked at less often.
const LONGEST_POLL: Duration = Duration::from_millis(250);

pub(crate) fn run(steward: &mut Steward) -> Result<Ending, QueueError> {
    // A warden shares this lock, and so keeps it past its steward's death until nothing of its job is left.
    // Other bases take it too, and so do those that come here over ssh.
    let shared = steward.queue.home.join(crate::USUAL_FOLDER);
    create_private_folder(&shared)?;
    let slot = loop {
        match lock(&shared.join("slot"), File::try_lock, LONGEST_POLL)? {
            Some(slot) => break slot,
            None if steward.must_end() => return Ok(Ending::Cancelled),
            None => {}
        }
    };
    let work = steward.ticket.place().join("work");
    let ending = run_in(steward, &work, &slot);
    warden::end_orphan(&steward.folder.0);
    if let Err(error) = remove_tree(&work) {
        steward.ticket.remarks.push(error.to_string());
    }
    remove_empty_folders(&steward.ticket.place(), &steward.ticket.root);
    ending
}

fn run_in(steward: &mut Steward, work: &Path, slot: &File) -> Result<Ending, QueueError> {
    let (folder, launch) = (steward.folder.0.clone(), steward.folder.launch()?);
    let cut_short =
        if warden::has_started(&folder) { None } else { start_and_watch(steward, &launch, work, slot)? };
    let ending = match (warden::code(&folder), cut_short) {
        (_, Some(Ending::OutputLimit)) => Ending::OutputLimit,
        (Some(code), _) => {
            steward.ticket.code = Some(code);
            Ending::Exited
        }
        (None, Some(ending)) => ending,
        (None, None) => {
            steward.ticket.remarks.push("it was ended with the process that kept it".into());
            Ending::Lost
        }
    };
    let remarks = results::collect(&steward.ticket, work, &work.join(launch.results_folder()));
    steward.ticket.remarks.extend(remarks);
    Ok(ending)
}

/// Returns why the job was ended, if it was.
fn start_and_watch(
    steward: &mut Steward,
    launch: &Launch,
    work: &Path,
    slot: &File,
) -> Result<Option<Ending>, QueueError> {
    remove_tree(work)?;
    create_private_folder(&work.join(CODE))?;
    tar::Archive::new(io::BufReader::new(fs_err::File::open(steward.folder.parcel())?)).unpack(work)?;
    let job = job(steward, launch, work)?;
    steward.reach(Stage::Running)?;
    let mut warden = Warden::start(&steward.queue.binary, &steward.folder.0, &job, "", slot)?;
    let started = Instant::now();
    loop {
        let has_ended = warden.has_ended();
        if Stream::BOTH.iter().map(|stream| steward.folder.length(*stream)).sum::<u64>() > MAX_OUTPUT_BYTES {
            return Ok(Some(Ending::OutputLimit));
        } else if has_ended {
            return Ok(None);
        } else if steward.must_end() {
            return Ok(Some(Ending::Cancelled));
        } else if started.elapsed() >= steward.ticket.time() {
            return Ok(Some(Ending::TimeLimit));
        }
        std::thread::sleep((started.elapsed() / 20).clamp(POLL / 4, LONGEST_POLL));
    }
}

fn job(steward: &Steward, launch: &Launch, work: &Path) -> io::Result<Job> {
    let (program, arguments, folder) = match launch {
        // The shell says what it does on every machine when there is no such program.
        Launch::Command { words, folder } if cfg!(unix) => {
            let start = ["-c", "exec \"$@\"", "sh"].map(String::from);
            ("/bin/sh".into(), [&start[..], words].concat(), work.join(CODE).join(folder))
        }
        Launch::Command { words, folder } => {
            let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
            (program.into(), arguments.into(), work.join(CODE).join(folder))
        }
        Launch::Orders { .. } => (steward.queue.binary.clone(), vec![ORDERS_ARGUMENT.into()], work.into()),
    };
    fs_err::create_dir_all(&folder)?;
    let variables = [
        (TICKET_VARIABLE, steward.ticket.name()),
        (MACHINE_VARIABLE, QueueRules::LOCAL.into()),
        ("PWD", folder.to_string_lossy().into()),
    ];
    let variables = variables.map(|(name, value)| (name.into(), Some(value))).into();
    Ok(Job { program, arguments, folder, variables, is_piped: true })
}
