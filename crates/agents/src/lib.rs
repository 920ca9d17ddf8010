//! Internal to Jarvis: all that differs by agent.
