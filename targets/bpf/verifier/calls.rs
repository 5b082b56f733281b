//! What the verifier asks of a call's arguments, and knows of its result.

use super::machine::{FARTHEST, Machine, fault_of};
use super::program::Step;
use super::state::{Content, Pointer, Region, Scalar, State};
use super::{Fault, Number};
use crate::ir::{Callee, Type};
use crate::targets::bpf::insn::CALL;
use crate::targets::bpf::prototypes::{LOOKUP, Use, use_of};

const LOOKUPS: [u64; 2] = [LOOKUP, 195];
const RESERVE_RECORD: u64 = 131;
/// These are declared to give a number, but the verifier knows more: the CPU's number, and a task's registers.
const KNOWN_BETTER: [u64; 2] = [8, 175];
/// These give an error or a length that is at most their size: strings and stack traces.
const MEASURERS: [u64; 5] = [45, 67, 114, 115, 141];
const GREATEST_ERROR: i128 = 4095;
/// After these, no pointer into the packet is one any more.
const PACKET_MOVERS: [u64; 17] = [9, 10, 11, 13, 18, 19, 31, 38, 39, 43, 44, 50, 54, 65, 73, 74, 75];

/// Memory that a helper is handed as a pointer and a size.
#[derive(Clone, Copy)]
struct Buffer {
    /// The register of the size. The pointer is in the one before.
    size: usize,
    may_be_empty: bool,
}

impl Buffer {
    fn of(helper: u64) -> Option<Buffer> {
        let (size, may_be_empty) = match helper {
            // The `probe_read` family, `copy_from_user`, `copy_from_user_task` and `dynptr_read`.
            4 | 45 | 112..=115 | 148 | 191 | 201 => (2, true),
            // `get_current_comm`.
            16 => (2, false),
            // `get_stack`, `seq_write`, `ringbuf_output`, `get_task_stack` and `d_path`.
            67 | 127 | 130 | 141 | 147 => (3, true),
            // Those that load and store bytes of a packet.
            9 | 26 | 68 | 189 | 190 => (4, false),
            // `dynptr_write`.
            202 => (4, true),
            // `perf_event_output`, `skb_output` and `xdp_output`.
            25 | 111 | 121 => (5, true),
            _ => return None,
        };
        Some(Buffer { size, may_be_empty })
    }
}

impl Machine<'_> {
    /// Also does the old loads from a packet, which act as calls.
    pub fn call(&mut self, state: &mut State, step: &Step) {
        let helper = if step.insn.code == CALL && step.insn.src == 0 { step.insn.imm as u64 } else { 0 };
        let callee = step.symbol.map(|(symbol, _)| &self.objects.module.symbols[symbol]);
        let call = self.function[step.source].op.call().map(|call| &self.function.calls[call]);
        // Inline assembly does not say what its calls give.
        let call = call.filter(|call| matches!(call.callee, Callee::Pointer));
        let ty = call.and_then(|call| call.signature.results.first()).map_or(Type::I64, |result| result.ty);
        // The verifier walks through a static function.
        let is_opaque =
            helper != 0 && !KNOWN_BETTER.contains(&helper) || callee.is_some_and(|callee| !callee.is_local());
        let mut result = Self::unknown(ty, Number::any(), is_opaque && call.is_some());
        // These write nothing but their own state.
        let is_iterator = callee.is_some_and(|callee| callee.name.starts_with(b"bpf_iter_"));
        state.has_iterated |= is_iterator;

        let arguments = state.registers;
        if let Some(buffer) = Buffer::of(helper) {
            if let Some(size) = self.pass_buffer(state, helper, buffer)
                && MEASURERS.contains(&helper)
            {
                let number = Number::between((-GREATEST_ERROR, size.number.greatest().into()));
                result = Content::number(number, size.is_sure);
            }
        } else if LOOKUPS.contains(&helper) || helper == RESERVE_RECORD {
            let size = match (arguments[1], arguments[2]) {
                (_, Content::Scalar(size)) if helper == RESERVE_RECORD => {
                    size.number.value().and_then(|size| size.try_into().ok())
                }
                (Content::Pointer(Pointer { region: Region::Map(map), .. }), _) => self.objects.value_size(map),
                _ => None,
            };
            if let Some(size) = size {
                let memory = Pointer::to(Region::Memory { size, is_constant: false });
                result = Content::Pointer(Pointer { may_be_null: true, id: self.new_id(), ..memory });
            } else {
                result = Content::Pointer(Pointer::to(Region::Unknown));
            }
        } else if !is_iterator {
            for (position, &argument) in arguments[1..=step.arguments].iter().enumerate() {
                if use_of(helper, position) != Some(Use::Reads) && self.note_escape(argument) {
                    state.overwrite(self.lowest_escaped, 0, false);
                }
            }
        }
        if PACKET_MOVERS.contains(&helper) {
            state.update_pointers(|pointer| {
                let is_stale = matches!(pointer.region, Region::Packet { .. } | Region::PacketEnd);
                is_stale.then(|| Content::number(Number::any(), true))
            });
        }
        state.registers[0] = result;
        state.registers[1..=5].fill(Content::vague());
    }

    /// Gives the size, unless there is an objection to it.
    fn pass_buffer(&mut self, state: &mut State, helper: u64, buffer: Buffer) -> Option<Scalar> {
        let register = buffer.size;
        let Content::Scalar(size) = state.registers[register] else { return None };
        let pointer = match state.registers[register - 1] {
            Content::Pointer(pointer) => pointer,
            Content::Scalar(_) => Pointer::to(Region::Unknown),
        };
        let bytes = size.number.greatest().min(FARTHEST as u64) as i64;
        let fault = match bytes {
            FARTHEST => Some((Fault::UnboundedSize, size.is_sure)),
            _ if size.number.least() == 0 && !buffer.may_be_empty => Some((Fault::Empty, size.is_sure)),
            0 => None,
            _ => {
                let is_sure = size.is_sure && pointer.is_sure && pointer.region != Region::Unknown;
                fault_of(&pointer, 0, bytes).map(|fault| (fault, is_sure))
            }
        };
        if let Some((fault, is_sure)) = fault {
            let term = self.new_term(size.number, Some(register - 1), pointer.term);
            self.object(fault, is_sure, term);
            return None;
        }
        if use_of(helper, register - 2) != Some(Use::Reads) && pointer.region == Region::Stack {
            let (least, greatest) = pointer.variable.range().signed;
            state.overwrite(pointer.fixed + least, pointer.fixed + greatest + bytes, true);
        }
        Some(size)
    }
}
