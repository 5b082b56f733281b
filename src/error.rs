//! Errors and warnings.

use std::fmt;

use crate::ir::Origin;

/// What went wrong, broadly.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is malformed.
    Invalid,
    /// The input is well-formed, but cannot be compiled for this target.
    Unsupported,
    /// The input is past a stated limit.
    Limit,
    /// The operating system refused something.
    System,
    /// A check of chainsel's own work failed.
    Internal,
}

/// Why something could not be done. Warnings have this type too.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) Box<Details>);

#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub kind: ErrorKind,
    pub message: String,
    pub origin: Origin,
    /// From 1; 0 if only the line is known.
    pub column: u32,
    /// The pipeline fills this in.
    pub function: Option<String>,
}

/// The result of anything that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Details { kind, message: message.into(), origin: Origin::NONE, column: 0, function: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Limit, message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Internal, message)
    }

    /// Places the error, unless it has a place.
    pub(crate) fn at(mut self, origin: Origin) -> Error {
        if self.0.origin == Origin::NONE {
            self.0.origin = origin;
        }
        self
    }

    /// Names the function, and places the error at its definition unless it has a place.
    pub(crate) fn within(mut self, module: &crate::ir::Module, function: &crate::ir::Function) -> Error {
        self.0.function.get_or_insert_with(|| module.symbols[function.symbol].display_name().into_owned());
        self.at(function.origin)
    }

    /// What went wrong, broadly.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(function) = &self.0.function {
            write!(f, "in function `{function}`: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
