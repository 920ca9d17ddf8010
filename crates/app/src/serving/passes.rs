//! Who is let into the HUD. Only the digest of a secret is stored, as the name of an empty file.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jarvis_model::Digest;
use jarvis_sys::fs::{create_private_folder, optional};

const LINK_TIME: Duration = Duration::from_secs(60 * 60);

pub struct Passes {
    folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// It is good for one admission.
    Link,
    /// It only reads, since a browser sends a cookie to every port of a host.
    Cookie,
    Key,
}

/// What a link is exchanged for.
pub struct Admission {
    pub cookie: String,
    pub key: String,
}

impl Passes {
    pub(crate) fn in_folder(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Returns a new address that opens the HUD at `url` once.
    pub(crate) fn link(&self, url: &str) -> io::Result<String> {
        Ok(format!("{url}/open?code={}", self.issue(Pass::Link)?))
    }

    /// Uses up a link's code. Of two who try at once, only one can remove its file.
    pub fn redeem(&self, code: &str, now: SystemTime) -> io::Result<Option<Admission>> {
        let file = self.file(Pass::Link, code);
        let Some(issued) = optional(file.metadata().and_then(|found| found.modified()))? else {
            return Ok(None);
        };
        if optional(fs_err::remove_file(file))?.is_none()
            || now.duration_since(issued).is_ok_and(|age| age > LINK_TIME)
        {
            return Ok(None);
        }
        Ok(Some(Admission { cookie: self.issue(Pass::Cookie)?, key: self.issue(Pass::Key)? }))
    }

    pub fn admits(&self, pass: Pass, secret: &str) -> bool {
        self.file(pass, secret).exists()
    }

    pub(crate) fn revoke_all(&self) -> io::Result<()> {
        optional(fs_err::remove_dir_all(&self.folder)).map(drop)
    }

    fn issue(&self, pass: Pass) -> io::Result<String> {
        let mut noise = [0; 32];
        getrandom::fill(&mut noise).map_err(|error| io::Error::other(error.to_string()))?;
        let secret = Digest::of([noise]).to_string();
        create_private_folder(&self.folder)?;
        fs_err::File::create(self.file(pass, &secret)).map(|_| secret)
    }

    fn file(&self, pass: Pass, secret: &str) -> PathBuf {
        self.folder.join(Digest::of([&format!("{pass:?}"), secret]).as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_works_once_and_not_for_long_and_no_pass_stands_for_another() {
        let folder = tempfile::tempdir().unwrap();
        let (passes, now) = (Passes::in_folder(folder.path().join("passes")), SystemTime::now());
        let [code, late] = [(); 2].map(|()| passes.issue(Pass::Link).unwrap());
        assert!(
            !passes.admits(Pass::Key, &code) && passes.redeem(&late, now + LINK_TIME * 2).unwrap().is_none()
        );
        let Admission { cookie, key } = passes.redeem(&code, now).unwrap().unwrap();
        assert!(
            [&code, &cookie, &key, "", "../passes"]
                .iter()
                .all(|code| passes.redeem(code, now).unwrap().is_none())
        );
        let admitted = || {
            [(Pass::Cookie, &cookie), (Pass::Key, &key), (Pass::Key, &cookie)]
                .map(|(pass, secret)| passes.admits(pass, secret))
        };
        assert_eq!(admitted(), [true, true, false]);
        passes.revoke_all().unwrap();
        assert_eq!(admitted(), [false; 3]);
    }
}
