//! What a compilation can be asked.

use std::fmt;
use std::sync::Arc;

/// How hard to work on the code.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum OptLevel {
    /// `-O0`: for code that is to be ready soon. No combiner, and registers are allocated in one walk.
    None,
    /// `-O1`: for input that an optimizer has seen, such as WebAssembly. Slots are promoted and values combined
    /// once. Accesses, loops and calls stay as they are, apart from those that must be inlined.
    Light,
    /// `-O2`
    #[default]
    Speed,
    /// `-Os`: as `-O2`, but every function is optimized for size.
    Size,
    /// `-Oz`: small code, even where that makes it much slower.
    MinSize,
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
///
/// ```
/// use chainsel::{OptLevel, Options};
///
/// let options = Options::new().level(OptLevel::None).cpu("x86-64-v3").threads(4);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) level: OptLevel,
    /// Overrides the module's.
    pub(crate) triple: Option<String>,
    pub(crate) cpu: Option<String>,
    /// `+avx2,-bmi`
    pub(crate) features: Option<String>,
    /// What the CPU has that a JIT runs on. Unlike `features`, a function's own attributes can take from these.
    pub(crate) host_features: u64,
    pub(crate) relocation_model: RelocationModel,
    /// Overrides the module's.
    pub(crate) code_model: Option<crate::ir::CodeModel>,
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
    /// The functions are to be printed with explicit statepoints, and not selected.
    pub(crate) shows_statepoints: bool,
    pub(crate) disabled_rules: Vec<String>,
    /// The most rewrites in one function.
    pub(crate) rewrite_limit: Option<u64>,
    pub(crate) instruction_lines: bool,
    pub(crate) read_sources: bool,
    pub(crate) observer: Option<Observer>,
}

#[derive(Clone)]
pub(crate) struct Observer(Arc<dyn Fn(usize, usize) + Send + Sync>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Observer")
    }
}

/// Declares methods that each set the field of their name.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $ty:ty;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(self, $name: $ty) -> Options {
            Options { $name, ..self }
        }
    )*};
}

impl Options {
    /// Optimized, position-independent code for the module's own target, compiled on the caller's thread.
    pub fn new() -> Options {
        Options::default()
    }

    setters! {
        /// How hard to work on the code.
        level: OptLevel;
        /// Where the code may be loaded.
        relocation_model: RelocationModel;
        /// Puts each function in a section of its own.
        function_sections: bool;
        /// Puts each variable in a section of its own.
        data_sections: bool;
        /// Keeps a frame pointer in every function.
        frame_pointers: bool;
        /// Compiles this many functions at once. The output is the same for any number, and up to 1 starts no thread.
        threads: usize;
        /// Checks the work of every stage, and makes a complaint an error.
        verify: bool;
        /// Fills [`Report::counts`](crate::Report::counts).
        stats: bool;
        /// Fills [`Report::times`](crate::Report::times).
        time_stages: bool;
        /// Notes the size of each function's frame in the report.
        frame_sizes: bool;
        /// For BPF, notes the source line of each instruction in the report, by the number that the verifier gives it.
        instruction_lines: bool;
        /// For BPF, opens the source files that the debug information names, so that the verifier's log can quote them.
        read_sources: bool;
    }

    /// The target, in place of the module's: `x86_64-unknown-linux-gnu`, `bpfel` or `bpfeb`.
    #[must_use]
    pub fn triple(self, triple: impl Into<String>) -> Options {
        Options { triple: Some(triple.into()), ..self }
    }

    /// The CPU: `x86-64`, `x86-64-v2`, `x86-64-v3` or a model such as `skylake`; for BPF, `v1` to `v4`.
    #[must_use]
    pub fn cpu(self, cpu: impl Into<String>) -> Options {
        Options { cpu: Some(cpu.into()), ..self }
    }

    /// How far apart the linker may put code and data, in place of what the module says. A JIT does not ask.
    #[must_use]
    pub fn code_model(self, model: crate::ir::CodeModel) -> Options {
        Options { code_model: Some(model), ..self }
    }

    /// Adds or removes CPU features, after a function's own and any that were given before: `+avx2,-bmi`.
    #[must_use]
    pub fn features(self, list: impl Into<String>) -> Options {
        let earlier = self.features.as_ref().map_or(String::new(), |earlier| format!("{earlier},"));
        Options { features: Some(earlier + &list.into()), ..self }
    }

    /// Notes in the report which rewrites were made in this function, and why others were not.
    #[must_use]
    pub fn explain(self, function: impl Into<String>) -> Options {
        Options { explain: Some(function.into()), ..self }
    }

    /// Turns off the rule that [`Report::counts`](crate::Report::counts) has under this name.
    #[must_use]
    pub fn disable_rule(mut self, rule: impl Into<String>) -> Options {
        self.disabled_rules.push(rule.into());
        self
    }

    /// Makes at most this many rewrites in each function, which helps to bisect a fault.
    #[must_use]
    pub fn rewrite_limit(self, limit: u64) -> Options {
        Options { rewrite_limit: Some(limit), ..self }
    }

    /// Calls `observer` after each function, on the thread that compiled it, with how many of how many are done.
    #[must_use]
    pub fn on_progress(self, observer: impl Fn(usize, usize) + Send + Sync + 'static) -> Options {
        Options { observer: Some(Observer(Arc::new(observer))), ..self }
    }

    pub(crate) fn progress(&self, done: usize, all: usize) {
        self.observer.iter().for_each(|observer| observer.0(done, all));
    }

    pub(crate) fn optimize(&self) -> bool {
        self.level != OptLevel::None
    }

    /// Whether each instruction that can fault must keep one source position, as `Jit::lookup` promises. That forgoes a
    /// few merges. An object's code does not depend on its debug information, so there `nomerge` has to ask for it.
    pub(crate) fn locates_faults(&self) -> bool {
        self.jit
    }
}
