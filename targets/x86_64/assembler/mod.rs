//! Assembly text to bytes.
