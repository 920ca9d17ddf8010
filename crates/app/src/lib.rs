//! Internal to Jarvis: the command table and the hook's flow.
