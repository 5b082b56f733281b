//! Token chains, aliasing and scheduling.
