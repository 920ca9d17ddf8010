//! Internal to Jarvis: tool call to effects to verdict.
