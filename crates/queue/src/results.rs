//! Bringing back the files that a ticket names. A job chose their names and kinds, so only plain files come.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use jarvis_sys::fs::{create_private_folder, remove_tree, set_executable};
use jarvis_sys::path::real;

use crate::{MAX_PARCEL_BYTES, Ticket};

const MAX_FILES: usize = 100_000;

/// Returns whether a path or pattern stays within the job's folder.
pub fn is_fetchable(pattern: &str) -> bool {
    let is_within =
        Path::new(pattern).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    is_within
        && !pattern.is_empty()
        && !pattern.contains(['\n', '\0'])
        && !pattern.contains("**")
        && glob::Pattern::new(pattern).is_ok()
}

/// The files that have come so far.
struct Haul<'a> {
    ticket: &'a Ticket,
    names: BTreeSet<PathBuf>,
    bytes: u64,
}

/// Copies the results of a job on this machine, and returns what there is to say of them.
pub(crate) fn collect(ticket: &Ticket, work: &Path, start: &Path) -> Vec<String> {
    Haul::bring(ticket, |haul| {
        let (work, escaped) = (real(work), glob::Pattern::escape(&start.to_string_lossy()));
        let as_shell = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let found = ticket
            .fetch
            .iter()
            .flat_map(|pattern| glob::glob_with(&format!("{escaped}/{pattern}"), as_shell));
        for top in found.flatten().flatten().filter(|top| !top.is_symlink() && real(top).starts_with(&work)) {
            let below = ignore::WalkBuilder::new(top).standard_filters(false).build().flatten();
            for entry in below.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
                let mut file = fs_err::File::open(entry.path())?;
                let (metadata, name) =
                    (file.metadata()?, entry.path().strip_prefix(start).map_err(io::Error::other)?);
                haul.add(name, metadata.len(), crate::parcel::is_executable(&metadata), &mut file)?;
            }
        }
        Ok(())
    })
}

/// Does the same for the archive that another machine made of them.
pub(crate) fn unpack(ticket: &Ticket, archive: impl Read) -> Vec<String> {
    Haul::bring(ticket, |haul| {
        for entry in tar::Archive::new(archive).entries()? {
            let mut entry = entry?;
            let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
            if kind.is_file() {
                haul.add(&name, entry.size(), entry.header().mode()? & 0o100 != 0, &mut entry)?;
            } else if let Some(first) =
                entry.link_name()?.filter(|_| kind.is_hard_link()).and_then(|name| plain(&name))
                && haul.names.contains(&first)
            {
                let mut file = fs_err::File::open(ticket.results().join(first))?;
                let metadata = file.metadata()?;
                haul.add(&name, metadata.len(), crate::parcel::is_executable(&metadata), &mut file)?;
            }
        }
        Ok(())
    })
}

fn plain(name: &Path) -> Option<PathBuf> {
    let parts = name.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

impl<'a> Haul<'a> {
    fn bring(ticket: &'a Ticket, fill: impl FnOnce(&mut Self) -> io::Result<()>) -> Vec<String> {
        let mut haul = Self { ticket, names: BTreeSet::new(), bytes: 0 };
        if let Err(error) = remove_tree(&ticket.results()).and_then(|()| fill(&mut haul)) {
            return vec![format!("not all results were fetched: {error}")];
        }
        let has_come = |pattern: &String| {
            let pattern = plain(Path::new(pattern)).and_then(|path| glob::Pattern::new(path.to_str()?).ok());
            let mut places = haul.names.iter().flat_map(|name| name.ancestors());
            pattern.is_some_and(|pattern| places.any(|place| pattern.matches_path(place)))
        };
        let missing = ticket.fetch.iter().filter(|pattern| !has_come(pattern));
        missing.map(|pattern| format!("it left no file for `{pattern}`")).collect()
    }

    fn add(&mut self, name: &Path, size: u64, is_executable: bool, content: &mut dyn Read) -> io::Result<()> {
        let Some(name) = plain(name).filter(|name| !self.names.contains(name)) else { return Ok(()) };
        self.bytes = self.bytes.saturating_add(size);
        if self.bytes > MAX_PARCEL_BYTES || self.names.len() >= MAX_FILES {
            let most = MAX_PARCEL_BYTES >> 30;
            return Err(io::Error::other(format!("they are more than {most} GB or {MAX_FILES} files")));
        }
        let target = self.ticket.results().join(&name);
        target.parent().map(create_private_folder).transpose()?;
        io::copy(&mut content.take(size), &mut fs_err::File::create(&target)?)?;
        self.names.insert(name);
        set_executable(&target, is_executable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_lies_within_the_jobs_folder() {
        assert!(["out", "./out/", "a b/*.json", "r[0-9].txt", "."].into_iter().all(is_fetchable));
        assert!(
            !["", "/etc/passwd", "../x", "a/../../x", "a\nb", "a/**/b", "["].into_iter().any(is_fetchable)
        );
    }

    #[test]
    fn links_and_paths_that_lead_out_are_dropped() {
        let mut archive = tar::Builder::new(Vec::new());
        let (file, symlink, hard) = (tar::EntryType::Regular, tar::EntryType::Symlink, tar::EntryType::Link);
        let entries = [
            ("./out/a", file, ""),
            ("../up", file, ""),
            ("out/s", symlink, "/etc"),
            ("out/b", hard, "./out/a"),
            ("out/c", hard, "/etc/passwd"),
        ];
        for (name, kind, target) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(0o644);
            header.set_size(0);
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
        }
        let root = jarvis_sys::fs::scratch_folder().unwrap();
        let ticket = Ticket {
            root: root.path().into(),
            fetch: vec!["out/".into(), "*.csv".into()],
            ..Ticket::default()
        };
        assert_eq!(unpack(&ticket, &archive.into_inner().unwrap()[..]), ["it left no file for `*.csv`"]);
        let all = ignore::WalkBuilder::new(root.path()).sort_by_file_name(Ord::cmp).build().flatten();
        let names: Vec<_> =
            all.skip(1).map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        assert_eq!(names, ["Q0", "results", "out", "a", "b"]);
    }
}
