//! Messages for an agent's session, which its next hook call delivers. A hook pays one `stat` when there is none.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use jarvis_model::Digest;
use jarvis_model::text::one_line;
use jarvis_sys::fs::open_locked;

use crate::Store;

impl Store {
    pub fn send_mail(&self, session: &str, message: &str) -> io::Result<()> {
        let mut file = open_locked(&self.mail_file(session))?;
        file.seek(io::SeekFrom::End(0))?;
        writeln!(file, "{}", one_line(message))
    }

    /// Returns the oldest messages that fit into `room` bytes, a line each. The rest stay for a later call.
    pub fn take_mail(&self, session: &str, room: usize) -> io::Result<String> {
        let path = self.mail_file(session);
        if !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(String::new());
        }
        let (mut file, mut mail) = (open_locked(&path)?, String::new());
        file.read_to_string(&mut mail)?;
        let taken = mail[..mail.floor_char_boundary(room)].rfind('\n').map_or(0, |end| end + 1);
        file.rewind()?;
        file.write_all(&mail.as_bytes()[taken..])?;
        file.set_len((mail.len() - taken) as u64)?;
        Ok(mail[..taken].trim_end().into())
    }

    /// It lies among the sessions' records, and so goes with them when it is old.
    fn mail_file(&self, session: &str) -> PathBuf {
        self.scratch_file(&Digest::of(["mail", session]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_is_delivered_once_and_whole() {
        let folder = jarvis_sys::fs::scratch_folder().unwrap();
        let store = Store::new(folder.path());
        ["first\nof two", "zweite ✓"].iter().for_each(|message| store.send_mail("a", message).unwrap());
        let takes = [("b", 99), ("a", 5), ("a", 21), ("a", 99), ("a", 99)];
        let taken = takes.map(|(session, room)| store.take_mail(session, room).unwrap());
        assert_eq!(taken, ["", "", "first of two", "zweite ✓", ""]);
    }
}
