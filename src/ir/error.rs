//! Errors and warnings.

use std::fmt;

use super::{Function, MdId, Metadata, Module, Origin};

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
    /// What `origin.debug` says, once the error leaves the library.
    pub source: Option<Position>,
    /// In a linked module, which input `origin.line` is in, once the error leaves the library.
    pub input: Option<usize>,
}

/// A place in the source that the IR was made from.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Position {
    /// The file, as the front end named it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1; 0 if it is not known.
    pub column: u32,
}

impl Position {
    /// Of a `DILocation` or a `DISubprogram`.
    fn of(metadata: &Metadata, id: MdId) -> Option<Position> {
        let node = metadata.node(id)?;
        let number = |name| node.field(name).int().and_then(|number| u32::try_from(number).ok());
        let file = metadata
            .follow(node.field("file"))
            .or_else(|| metadata.follow(metadata.follow(node.field("scope"))?.field("file")));
        let file = String::from_utf8_lossy(&file?.field("filename").string()?).into_owned();
        Some(Position { file, line: number("line").filter(|&line| line > 0)?, column: number("column").unwrap_or(0) })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column > 0 { write!(f, ":{}", self.column) } else { Ok(()) }
    }
}

/// The result of anything that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Details {
            kind,
            message: message.into(),
            origin: Origin::NONE,
            column: 0,
            function: None,
            source: None,
            input: None,
        }))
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
    pub(crate) fn within(mut self, module: &Module, function: &Function) -> Error {
        self.0.function.get_or_insert_with(|| module.symbols[function.symbol].display_name().into_owned());
        self.0.origin.debug = function.location(self.0.origin.debug);
        self.at(function.origin).in_source(module)
    }

    /// As `within`, for a function whose header is still being read.
    #[cfg(feature = "reader")]
    pub(crate) fn within_named(mut self, name: String) -> Error {
        self.0.function.get_or_insert(name);
        self
    }

    /// Looks up the error's place in the source, while the module is at hand.
    pub(crate) fn in_source(mut self, module: &Module) -> Error {
        self.0.source = self.0.source.take().or_else(|| Position::of(&module.metadata, self.0.origin.debug));
        if self.0.input.is_none()
            && let Some(&(before, input)) = module.inputs.iter().rfind(|&&(before, _)| before < self.0.origin.line)
        {
            self.0.origin.line -= before;
            self.0.input = Some(input);
        }
        self
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The function that it is about.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    /// The line of the IR text, from 1.
    pub fn line(&self) -> Option<u32> {
        Some(self.0.origin.line).filter(|&line| line > 0)
    }

    /// In a linked module, which of the inputs the line is in, from 0.
    pub fn input(&self) -> Option<usize> {
        self.0.input
    }

    /// The column of the IR text, in characters from 1.
    pub fn column(&self) -> Option<u32> {
        Some(self.0.column).filter(|&column| column > 0)
    }

    /// The place in the front end's source, if the module has debug information.
    pub fn source_position(&self) -> Option<&Position> {
        self.0.source.as_ref()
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
