//! Showing compiled code to debuggers and profilers, on request.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gdb::Registration;
use super::link::Loaded;
use super::plan::Plan;
use super::{Jit, jitdump};
use crate::ir::Module;
use crate::machine::Code;
use crate::output::{self, Format, Image};
use crate::{Result, targets};

#[derive(Default)]
pub(super) struct Tools {
    has_debugger: AtomicBool,
    has_jitdump: AtomicBool,
}

impl Jit {
    /// Shows the modules that are added from now on to gdb or LLDB, whether one is attached yet or not. Their functions
    /// get names and backtraces, and whatever lines and variables their debug information has.
    pub fn show_to_debugger(&self) {
        self.tools.has_debugger.store(true, Ordering::Relaxed);
    }

    /// Writes the code and the lines of the modules that are added from now on to `jit-PID.dump` in a folder, for
    /// `perf inject --jit` and `perf annotate`. A process has one such file, so only the first folder counts.
    pub fn write_jitdump(&self, folder: impl AsRef<Path>) -> Result<()> {
        let machine = targets::choose(&Module::default(), &self.options)?.conventions().machine;
        jitdump::open(folder.as_ref(), machine.0)?;
        self.tools.has_jitdump.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Tools {
    /// Tells each tool that has been asked for of a unit whose code is in place.
    pub fn announce(
        &self,
        (module, codes): (&Module, &[Code]),
        (mut image, plan): (Image, &Plan),
        loaded: &mut Loaded,
        target: &dyn Format,
    ) -> Result<()> {
        if self.has_jitdump.load(Ordering::Relaxed) {
            let address_of = |code: &Code| loaded.code().start + plan.offset_in_code(&image, code.symbol).unwrap_or(0);
            // SAFETY: the unit is loaded, and all its functions are in its code.
            unsafe { jitdump::add(module, codes, address_of)? };
        }
        if self.has_debugger.load(Ordering::Relaxed) {
            for id in image.sections.keys() {
                image.sections[id].address = loaded.start_of(plan, id).unwrap_or(0) as u64;
            }
            loaded.registration = Some(Registration::new(output::for_debugger(image, module, codes, target)?));
        }
        Ok(())
    }
}
