//! Internal to Jarvis: the one gate.
