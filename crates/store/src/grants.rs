//! Grants: standing approvals of one rule, for one project, bound to what the person was shown.

use jarvis_model::Digest;
use jiff::Timestamp;
use rusqlite::params;

use crate::{Store, StoreError};

impl Store {
    /// Adds a grant for each digest, all or none.
    pub fn grant(
        &self,
        rule: &str,
        project: &str,
        digests: &[Digest],
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let mut connection = self.open()?;
        let mut insert = || {
            let transaction = connection.transaction()?;
            for digest in digests {
                transaction.execute(
                    "INSERT INTO grants (rule, project, digest, granted_at) VALUES (?, ?, ?, ?)",
                    params![rule, project, digest.as_str(), now.as_microsecond()],
                )?;
            }
            transaction.commit()
        };
        insert().map_err(|cause| self.failed(cause))
    }

    /// Ends a project's grants of a rule, and returns how many there were.
    pub fn revoke(&self, rule: &str, project: &str, now: Timestamp) -> Result<usize, StoreError> {
        let end = "UPDATE grants SET ended_at = ? WHERE rule = ? AND project = ? AND ended_at IS NULL";
        self.open()?
            .execute(end, params![now.as_microsecond(), rule, project])
            .map_err(|cause| self.failed(cause))
    }

    pub fn is_granted(&self, rule: &str, digest: &Digest) -> Result<bool, StoreError> {
        let Some(connection) = self.open_existing()? else { return Ok(false) };
        let query = "SELECT EXISTS (SELECT 1 FROM grants WHERE rule = ? AND digest = ? AND ended_at IS NULL)";
        connection
            .query_row(query, params![rule, digest.as_str()], |row| row.get(0))
            .map_err(|cause| self.failed(cause))
    }
}
