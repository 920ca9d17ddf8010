//! The five kinds of token that have a price.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// What was neither read from the cache nor written to it.
    pub input: u64,
    /// With reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write_5m: u64,
    pub cache_write_1h: u64,
}

impl Tokens {
    /// Returns the size of the whole prompt.
    pub fn context(&self) -> u64 {
        self.fresh().saturating_add(self.cache_read)
    }

    pub fn cache_writes(&self) -> u64 {
        self.cache_write_5m.saturating_add(self.cache_write_1h)
    }

    /// Returns how much of the prompt the cache did not hold.
    pub(crate) fn fresh(&self) -> u64 {
        self.input.saturating_add(self.cache_writes())
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    pub(crate) fn zip(self, other: Self, join: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            output: join(self.output, other.output),
            cache_read: join(self.cache_read, other.cache_read),
            cache_write_5m: join(self.cache_write_5m, other.cache_write_5m),
            cache_write_1h: join(self.cache_write_1h, other.cache_write_1h),
        }
    }

    /// Returns the counts of one call that two lines tell of.
    pub(crate) fn most(self, other: Self) -> Self {
        let most = self.zip(other, u64::max);
        // A line that does not split its writes calls them all 5-minute ones, which must not count them twice.
        let writes = self.cache_writes().max(other.cache_writes());
        Self { cache_write_5m: writes - most.cache_write_1h, ..most }
    }
}
