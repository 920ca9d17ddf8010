//! Internal to Jarvis: the ledger and all SQL.
