//! The JIT. Units are known to C by number, so that a stale one is an error and not a dangling pointer.

use std::ffi::{c_char, c_void};
use std::sync::{Mutex, PoisonError};

use super::module::chainsel_module;
use super::options::{chainsel_options, or_default};
use super::{boxed, chainsel_error, free, guard, result, shared, text, unique};
use crate::ir::hash::Map;
use crate::jit::Unit;
use crate::{Error, Jit, Module, Result};

/// Compiles modules into this process, and links them with each other and with it. Threads may share one.
pub struct chainsel_jit {
    jit: Jit,
    /// How many units there have been, and those that are loaded.
    units: Mutex<(chainsel_unit, Map<chainsel_unit, Unit>)>,
}

/// A module that a JIT has loaded.
pub type chainsel_unit = u64;

/// Cast it to the function's own type.
pub type chainsel_function = Option<unsafe extern "C" fn()>;

/// Unless the options name a CPU, it compiles for the one that it runs on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_new(
    options: *const chainsel_options,
    jit: *mut *mut chainsel_jit,
) -> *mut chainsel_error {
    guard(|| {
        let jit = result(jit, "jit")?;
        jit.write(boxed(chainsel_jit { jit: Jit::new(&or_default(options))?, units: Mutex::default() }));
        Ok(())
    })
}

/// Removes every unit, as `chainsel_jit_remove` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_free(jit: *mut chainsel_jit) {
    free(jit);
}

/// Gives a name to a function or variable of the host, for the modules that are added later. A name is sought among the
/// JIT's own definitions, then among these, then in the process's libraries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_define_symbol(
    jit: *const chainsel_jit,
    name: *const c_char,
    address: *const c_void,
) -> *mut chainsel_error {
    guard(|| {
        shared(jit, "jit")?.jit.define_symbol(text(name, "name")?, address.cast());
        Ok(())
    })
}

unsafe fn load(
    jit: *const chainsel_jit,
    module: *mut chainsel_module,
    number: *mut chainsel_unit,
    add: fn(&Jit, Module) -> Result<Unit>,
) -> *mut chainsel_error {
    guard(|| {
        let chainsel_jit { jit, units } = shared(jit, "jit")?;
        let module = unique(module, "module")?;
        let unit = add(jit, module.take()?)?;
        module.keep_warnings(unit.report());
        jit.initialize(&unit)?;
        let (count, units) = &mut *units.lock().unwrap_or_else(PoisonError::into_inner);
        *count += 1;
        units.insert(*count, unit);
        if !number.is_null() {
            number.write(*count);
        }
        Ok(())
    })
}

/// Compiles and links a module, and runs its constructors. This leaves the module empty. `unit` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_add(
    jit: *const chainsel_jit,
    module: *mut chainsel_module,
    unit: *mut chainsel_unit,
) -> *mut chainsel_error {
    load(jit, module, unit, Jit::add)
}

/// As `chainsel_jit_add`, but the module's functions replace those that have their names, and must have their
/// signatures. Pointers to the old functions lead to the new code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_redefine(
    jit: *const chainsel_jit,
    module: *mut chainsel_module,
    unit: *mut chainsel_unit,
) -> *mut chainsel_error {
    load(jit, module, unit, Jit::redefine)
}

/// Runs a unit's destructors and frees it. No thread may be in its code, and nothing may use its data again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_remove(jit: *const chainsel_jit, unit: chainsel_unit) -> *mut chainsel_error {
    guard(|| {
        let chainsel_jit { jit, units } = shared(jit, "jit")?;
        let found = units.lock().unwrap_or_else(PoisonError::into_inner).1.remove(&unit);
        jit.free(found.ok_or_else(|| Error::invalid(format!("the JIT has no unit {unit}")))?)
    })
}

/// The address of data or of a function that a module exports.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_address(
    jit: *const chainsel_jit,
    name: *const c_char,
    address: *mut *mut c_void,
) -> *mut chainsel_error {
    guard(|| {
        let name = text(name, "name")?;
        let found = shared(jit, "jit")?.jit.address(name);
        let found = found.ok_or_else(|| Error::invalid(format!("no module exports `{name}`")))?;
        result(address, "address")?.write(found.cast_mut().cast());
        Ok(())
    })
}

/// As `chainsel_jit_address`, with a type that C can cast to a function's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_function(
    jit: *const chainsel_jit,
    name: *const c_char,
    function: *mut chainsel_function,
) -> *mut chainsel_error {
    chainsel_jit_address(jit, name, function.cast())
}

/// Shows the modules that are added from now on to gdb or LLDB, with their lines and variables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_show_to_debugger(jit: *const chainsel_jit) -> *mut chainsel_error {
    guard(|| shared(jit, "jit").map(|jit| jit.jit.show_to_debugger()))
}

/// Writes the modules that are added from now on to `jit-PID.dump` in a folder, for `perf inject --jit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jit_write_jitdump(
    jit: *const chainsel_jit,
    folder: *const c_char,
) -> *mut chainsel_error {
    guard(|| shared(jit, "jit")?.jit.write_jitdump(text(folder, "folder")?))
}
