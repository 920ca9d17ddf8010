//! Internal to Jarvis: the base, its scopes, rules and routing.
