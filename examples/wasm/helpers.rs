//! The instructions that are too long or too rare to compile. Compiled code calls one function for all of them.

use chainsel::Jit;

use crate::instance::Instance;
use crate::layout::Trap;

pub const NAME: &str = "wasm_helper";
pub const OPERANDS: usize = 5;

/// The operands of each are its immediates, and then what it takes from the stack.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Helper {
    MemoryGrow,
    MemoryInit,
    DataDrop,
    TableGrow,
    TableFill,
    TableCopy,
    TableInit,
    ElemDrop,
}

pub extern "C" fn call(instance: &Instance, helper: Helper, operands: &[usize; OPERANDS]) -> u32 {
    // SAFETY: whatever `perform` owned has been dropped by the time of a trap.
    perform(instance, helper, operands).unwrap_or_else(|trap| unsafe { Jit::raise_trap(trap as u8) })
}

fn perform(instance: &Instance, helper: Helper, operands: &[usize; OPERANDS]) -> Result<u32, Trap> {
    const FAILED: u32 = u32::MAX;
    let number = |index: usize| operands[index] as u32;
    let table = |index: usize| &instance.tables[number(index) as usize];
    match helper {
        Helper::MemoryGrow => return Ok(instance.memory.grow(number(0)).unwrap_or(FAILED)),
        Helper::MemoryInit => instance.init_memory(number(0), number(1), number(2), number(3))?,
        Helper::DataDrop => instance.drop_data(number(0)),
        Helper::TableGrow => return Ok(table(0).grow(number(2), operands[1]).unwrap_or(FAILED)),
        Helper::TableFill => table(0).write(number(1), std::iter::repeat_n(operands[2], number(3) as usize))?,
        Helper::TableCopy => table(0).write(number(2), table(1).read(number(3), number(4))?.into_iter())?,
        Helper::TableInit => instance.init_table(number(0), number(1), number(2), number(3), number(4))?,
        Helper::ElemDrop => instance.drop_elements(number(0)),
    }
    Ok(0)
}
