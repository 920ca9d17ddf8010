//! The registry of approvals and grants.

use jarvis_model::{Approval, ApprovalId, ApprovalState, Digest, Grant, Request, Terms};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};

use crate::database::{from_json, to_json};
use crate::{Store, StoreError};

const APPROVALS: &str = "SELECT id, state, request, asked_at, expires_at FROM approvals";

/// The registry at one moment. What has expired by then is not in it.
pub struct Registry<'a> {
    connection: &'a Connection,
    now: i64,
}

/// A failure of the database, which [`Store`] names the file for.
#[derive(Debug)]
pub struct RegistryError(rusqlite::Error);

impl From<rusqlite::Error> for RegistryError {
    fn from(cause: rusqlite::Error) -> Self {
        Self(cause)
    }
}

type Outcome<T> = Result<T, RegistryError>;

impl Store {
    /// Reads the registry, which works in a read-only base too. With none yet, returns the default.
    pub fn read_registry<T: Default>(
        &self,
        now: Timestamp,
        read: impl FnOnce(&Registry) -> Outcome<T>,
    ) -> Result<T, StoreError> {
        let Some(connection) = self.open_existing()? else { return Ok(T::default()) };
        read(&Registry { connection: &connection, now: now.as_microsecond() })
            .map_err(|error| self.failed(error.0))
    }

    /// Changes the registry in one transaction, with every other writer kept out.
    pub fn change_registry<T>(
        &self,
        now: Timestamp,
        change: impl FnOnce(&Registry) -> Outcome<T>,
    ) -> Result<T, StoreError> {
        let mut connection = self.open()?;
        let transact = || -> Outcome<T> {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&Registry { connection: &transaction, now: now.as_microsecond() })?;
            transaction.commit()?;
            Ok(value)
        };
        transact().map_err(|error| self.failed(error.0))
    }
}

impl Registry<'_> {
    pub fn request(&self, digest: &Digest, request: &Request, expires_at: Timestamp) -> Outcome<ApprovalId> {
        self.connection.execute(
            "INSERT INTO approvals (digest, request, state, asked_at, expires_at) VALUES (?, ?, 'pending', ?, ?)",
            params![digest.as_str(), to_json(request)?, self.now, expires_at.as_microsecond()],
        )?;
        Ok(ApprovalId::Approval(self.connection.last_insert_rowid()))
    }

    pub fn approval(&self, id: i64) -> Outcome<Option<Approval>> {
        let query = format!("{APPROVALS} WHERE id = ? AND expires_at > ?");
        Ok(self.connection.query_row(&query, [id, self.now], approval).optional()?)
    }

    /// Returns the approvals of one action that are not used up, oldest first.
    pub fn approvals_of(&self, digest: &Digest) -> Outcome<Vec<Approval>> {
        let query =
            format!("{APPROVALS} WHERE digest = ? AND state != 'used' AND expires_at > ? ORDER BY id");
        Ok(self
            .connection
            .prepare(&query)?
            .query_map(params![digest.as_str(), self.now], approval)?
            .collect::<Result<_, _>>()?)
    }

    /// Returns the latest approval of one action. One that was used is still found when it has expired.
    pub fn latest_of(&self, digest: &Digest) -> Outcome<Option<Approval>> {
        let query =
            format!("{APPROVALS} WHERE digest = ? AND (state = 'used' OR expires_at > ?) ORDER BY id DESC");
        Ok(self.connection.query_row(&query, params![digest.as_str(), self.now], approval).optional()?)
    }

    pub fn pending(&self) -> Outcome<Vec<Approval>> {
        let query = format!("{APPROVALS} WHERE state = 'pending' AND expires_at > ? ORDER BY id");
        Ok(self.connection.prepare(&query)?.query_map([self.now], approval)?.collect::<Result<_, _>>()?)
    }

    pub fn set_state(&self, id: ApprovalId, state: ApprovalState, expires_at: Timestamp) -> Outcome<()> {
        let update = "UPDATE approvals SET state = ?, expires_at = ? WHERE id = ?";
        self.connection.execute(update, params![state.name(), expires_at.as_microsecond(), id.number()])?;
        Ok(())
    }

    /// Notes the tool call that used an approval up, and the one further hook of that call that may pass too.
    pub fn set_user(&self, id: ApprovalId, call: Option<&str>, twin: Option<&str>) -> Outcome<()> {
        self.connection.execute(
            "UPDATE approvals SET used_by = ?, twin = ? WHERE id = ?",
            params![call, twin, id.number()],
        )?;
        Ok(())
    }

    pub fn used_by(&self, call: &str) -> Outcome<Option<Approval>> {
        let query = format!("{APPROVALS} WHERE used_by = ? AND expires_at > ?");
        Ok(self.connection.query_row(&query, params![call, self.now], approval).optional()?)
    }

    /// Spends the pass that a used approval keeps for `twin`, and returns that approval.
    pub fn take_twin(&self, digest: &Digest, twin: &str) -> Outcome<Option<ApprovalId>> {
        let update =
            "UPDATE approvals SET twin = NULL WHERE digest = ? AND twin = ? AND expires_at > ? RETURNING id";
        let id =
            self.connection.query_row(update, params![digest.as_str(), twin, self.now], |row| row.get(0));
        Ok(id.optional()?.map(ApprovalId::Approval))
    }

    /// Adds a grant, unless one with the same terms stands.
    pub fn grant(&self, terms: Terms) -> Outcome<Grant> {
        if let Some(standing) = self.grants()?.into_iter().find(|grant| grant.terms == terms) {
            return Ok(standing);
        }
        let Terms { rule, project, session, digest, expires_at } = &terms;
        self.connection.execute(
            "INSERT INTO grants (rule, project, session, digest, granted_at, expires_at) VALUES (?, ?, ?, ?, ?, ?)",
            params![rule, project, session, digest, self.now, expires_at.map(Timestamp::as_microsecond)],
        )?;
        Ok(Grant { id: ApprovalId::Grant(self.connection.last_insert_rowid()), terms })
    }

    pub fn grants(&self) -> Outcome<Vec<Grant>> {
        let query = "SELECT id, rule, project, session, digest, expires_at FROM grants \
                     WHERE revoked_at IS NULL AND coalesce(expires_at > ?, 1) ORDER BY id";
        let grant = |row: &Row| {
            let expires_at = row.get::<_, Option<i64>>(5)?.map(time);
            let terms = Terms {
                rule: row.get(1)?,
                project: row.get(2)?,
                session: row.get(3)?,
                digest: row.get(4)?,
                expires_at,
            };
            Ok(Grant { id: ApprovalId::Grant(row.get(0)?), terms })
        };
        Ok(self.connection.prepare(query)?.query_map([self.now], grant)?.collect::<Result<_, _>>()?)
    }

    pub fn revoke(&self, id: ApprovalId) -> Outcome<()> {
        self.connection.execute("UPDATE grants SET revoked_at = ? WHERE id = ?", [self.now, id.number()])?;
        Ok(())
    }
}

fn approval(row: &Row) -> rusqlite::Result<Approval> {
    let state: String = row.get(1)?;
    Ok(Approval {
        id: ApprovalId::Approval(row.get(0)?),
        state: ApprovalState::ALL
            .into_iter()
            .find(|known| known.name() == state)
            .unwrap_or(ApprovalState::Used),
        request: from_json(row, 2)?,
        asked_at: time(row.get(3)?),
        expires_at: time(row.get(4)?),
    })
}

fn time(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}
