//! The stated result of each pure operation.
