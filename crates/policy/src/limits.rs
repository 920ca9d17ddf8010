//! The bounds that keep every answer quick. `docs/guard.md` states them.

// Past these, a call is unclear.
pub const CALL_BYTES: usize = 64 << 20;
pub const NESTING: usize = 40;
pub const WORDS: usize = 50_000;
/// The parser holds a list as a tree as deep as the list is long, so this also bounds its stack.
pub const OPERATORS: usize = 2_000;
pub const STEPS: usize = 20_000;
pub const BRACE_WORDS: usize = 4_096;
pub const ACCESSES: usize = 20_000;
pub const REWRITES: usize = 1_000;
pub const STATES: usize = 32;
/// The text that expansions may produce, on top of a few copies of the call itself.
pub const EXPANDED_BYTES: usize = 8 << 20;

// Past these, a call is followed less closely.
pub const GLOB_MATCHES: usize = 1_000;
pub const LISTED_ENTRIES: usize = 20_000;
pub const RANGE_ITEMS: usize = 256;
pub const UNROLLED_STEPS: usize = 2_000;
/// What is tried again of a script that cannot be parsed as a whole.
pub const SALVAGED_BYTES: usize = 64 << 10;
/// What is read of a patch, a comment's text or an agent's settings.
pub const FILE_BYTES: u64 = 4 << 20;
pub const RECEIVERS: usize = 100;

/// No system opens a longer path, so longer text is not one.
pub const PATH_BYTES: usize = 4_096;

/// Returns the reason given for a call that is past a limit.
pub fn exceeded(limit: usize, what: &str) -> String {
    format!("it is past the limit of {limit} {what}")
}
