//! `--trace`: prints what the library's passes log of their decisions.

use std::sync::{Mutex, PoisonError};

use clap::ValueEnum;

use crate::input::printable;
use crate::output::say;

/// The target of the record that names the function which the following records are about.
const FUNCTION: &str = "chainsel::function";

#[derive(Clone, Copy, ValueEnum)]
pub enum Subject {
    /// The register allocator
    Allocate,
    /// The choice of a program from the e-graph
    Extract,
}

impl Subject {
    fn log_target(self) -> &'static str {
        match self {
            Subject::Allocate => "chainsel::allocate",
            Subject::Extract => "chainsel::extract",
        }
    }
}

struct Tracer {
    subjects: Vec<Subject>,
    function: Mutex<String>,
}

impl log::Log for Tracer {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target() == FUNCTION || self.subjects.iter().any(|subject| subject.log_target() == metadata.target())
    }

    fn log(&self, record: &log::Record) {
        let mut function = self.function.lock().unwrap_or_else(PoisonError::into_inner);
        if record.target() == FUNCTION {
            *function = record.args().to_string();
        } else if self.enabled(record.metadata()) {
            // A logger has no way to fail, and the output does not depend on the trace.
            let _ = say(&printable(&format!("{function}: {}", record.args())));
        }
    }

    fn flush(&self) {}
}

/// Functions must then be compiled one at a time, or their records would mix.
pub fn start(subjects: &[Subject]) {
    if subjects.is_empty() {
        return;
    }
    let tracer = Tracer { subjects: subjects.to_vec(), function: Mutex::default() };
    if log::set_logger(Box::leak(Box::new(tracer))).is_ok() {
        log::set_max_level(log::LevelFilter::Trace);
    }
}
