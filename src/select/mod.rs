//! The matcher that runs a target's patterns.
