//! Stack probes. The stack ends in a guard page, and a frame must not step over it into other memory.
//!
//! So the stack pointer never gets further than one interval below the last byte that was touched. At a function's
//! entry that byte is the return address; a push touches too, and so does the next call.

use gimli::write::CallFrameInstruction as Cfi;
use iced_x86::Code;

use super::super::abi::Arguments;
use super::super::emit::Emitter;
use super::super::frame::dwarf;
use super::super::table::{code, reg};
use crate::Result;
use crate::ir::Function;
use crate::machine::{Address, Arg, Body, Reg};

const PAGE: u32 = 4096;
const MAX_UNROLLED: u32 = 8;
const STACK_POINTER: Arg = Arg::Reg(reg::RSP);

#[derive(Clone, Copy)]
pub(crate) struct Probes {
    /// The size of the guard.
    pub interval: u32,
    /// Holds the end of a loop in the prologue. It carries no argument.
    pub limit: Reg,
}

impl Probes {
    pub fn of(function: &Function) -> Option<Probes> {
        let asked = function.probe_interval()?;
        let passes_r11 = Arguments::of(&function.signature).taken.contains(reg::R11);
        Some(Probes {
            interval: asked.clamp(16, 1 << 30) as u32 & !15,
            limit: if passes_r11 { reg::RBX } else { reg::R11 },
        })
    }

    /// Whether the frame, which is not laid out yet, may turn out to reach past one interval.
    pub fn may_loop(self, body: &Body) -> bool {
        const SAVED_VECTORS_AND_PADDING: u64 = 1024;
        let fixed = SAVED_VECTORS_AND_PADDING + u64::from(body.spill_bytes) + u64::from(body.outgoing_bytes);
        // An alignment costs room within the frame, and again when the stack pointer is rounded down.
        let slots = body.slots.items.iter().filter(|slot| slot.used);
        let room = slots.map(|slot| slot.size.saturating_add(2 << slot.align_log2.min(32)));
        room.fold(fixed, u64::saturating_add) > self.interval.into()
    }
}

impl Emitter<'_> {
    fn lower_stack(&mut self, bytes: u32) -> Result<()> {
        self.put(Code::Sub_rm64_imm32, &[STACK_POINTER, Arg::Number(bytes.into())])
    }

    fn touch_stack(&mut self) -> Result<()> {
        self.put(Code::Or_rm64_imm32, &[Arg::Address(Address::of(reg::RSP, 0)), Arg::Number(0)])
    }

    /// Takes `count` intervals from a stack pointer that is `depth` below the caller's frame.
    pub fn probe_intervals(&mut self, Probes { interval, limit }: Probes, count: u32, depth: i32) -> Result<()> {
        if count <= MAX_UNROLLED {
            return (1..=count).try_for_each(|done| {
                self.lower_stack(interval)?;
                self.depth_is(depth + (done * interval) as i32);
                self.touch_stack()
            });
        }
        // While the stack pointer moves, the unwinder finds the caller's frame from the limit.
        let bytes = (count * interval) as i32;
        self.put(Code::Lea_r64_m, &[Arg::Reg(limit), Arg::Address(Address::of(reg::RSP, -bytes))])?;
        if !self.frame.has_pointer {
            self.unwind(Cfi::Cfa(dwarf(limit), depth + bytes));
        }
        let again = self.label_here();
        self.lower_stack(interval)?;
        self.touch_stack()?;
        self.put(Code::Cmp_r64_rm64, &[STACK_POINTER, Arg::Reg(limit)])?;
        self.branch(Some(code::NE), again);
        if !self.frame.has_pointer {
            self.unwind(Cfi::CfaRegister(dwarf(reg::RSP)));
        }
        Ok(())
    }

    /// Lowers the stack pointer to an address that is known only at run time.
    pub fn probe_down_to(&mut self, limit: Reg) -> Result<()> {
        // The last step overshoots, and a signal may come just then, so no step is longer than a page.
        let step = self.frame.probes.map_or(PAGE, |probes| probes.interval.min(PAGE));
        let again = self.label_here();
        self.touch_stack()?;
        self.lower_stack(step)?;
        self.put(Code::Cmp_r64_rm64, &[STACK_POINTER, Arg::Reg(limit)])?;
        self.branch(Some(code::A), again);
        self.put(Code::Mov_r64_rm64, &[STACK_POINTER, Arg::Reg(limit)])?;
        self.touch_stack()
    }
}
