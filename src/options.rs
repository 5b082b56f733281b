//! What a compilation can be asked.

/// How hard to work on the code.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum OptLevel {
    /// `-O0`: no combiner, and the fast register allocator.
    None,
    /// `-O2`
    #[default]
    Speed,
}

/// Where the code may be loaded.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum RelocationModel {
    /// Anywhere.
    #[default]
    Pic,
    /// In an executable at a fixed address below 2 GiB.
    Static,
}

/// The settings of a compilation.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) level: OptLevel,
    /// Overrides the module's.
    pub(crate) triple: Option<String>,
    pub(crate) cpu: Option<String>,
    /// `+avx2,-bmi`
    pub(crate) features: Option<String>,
    pub(crate) relocation_model: RelocationModel,
    /// The code goes into JIT memory, where a symbol of another module may be at any distance.
    pub(crate) jit: bool,
    pub(crate) function_sections: bool,
    pub(crate) data_sections: bool,
    pub(crate) frame_pointers: bool,
    /// Up to 1 compiles on the caller's thread.
    pub(crate) threads: usize,
    /// Runs every checker after every stage, and makes a complaint an error.
    pub(crate) verify: bool,
    pub(crate) stats: bool,
    pub(crate) time_stages: bool,
    pub(crate) frame_sizes: bool,
    /// The function whose rewrites are explained.
    pub(crate) explain: Option<String>,
    /// Keeps each function's IR as it is after each stage, or only this function's if not empty.
    pub(crate) snapshots: Option<String>,
    pub(crate) disabled_rules: Vec<String>,
    /// The most rewrites in one function.
    pub(crate) rewrite_limit: Option<u64>,
}

impl Options {
    pub(crate) fn optimize(&self) -> bool {
        self.level != OptLevel::None
    }
}
