//! Instructions: tries each form that iced lists for a mnemonic against the operands, and keeps the shortest encoding.

use iced_x86::{
    Code, ConstantOffsets, Encoder, EncodingKind, Instruction, MemorySize, Mnemonic, OpCodeOperandKind as Kind, OpKind,
    Register,
};

use super::decoration::{Decorations, has_later_prefix};
use super::field::Reading;
use super::mnemonic::{self, Sense};
use super::operand::{Memory, Operand, register_size};
use super::{Assembler, Syntax};
use crate::asm::{Cursor, Outcome, Value};
use crate::ir::sort_by_key;

/// A form that fits, and its bytes. The fields that hold values are filled in afterwards.
struct Candidate {
    code: Code,
    bytes: Vec<u8>,
    offsets: ConstantOffsets,
    operands: Vec<Operand>,
}

/// What limits the choice of a form beside its operands.
#[derive(Clone, Copy)]
struct Request {
    sense: Sense,
    decorations: Decorations,
}

/// The registers that an operand of this kind takes, and whether it takes memory too.
fn accepts(kind: Kind) -> (fn(Register) -> bool, bool) {
    use Kind::*;
    let registers: fn(Register) -> bool = match kind {
        r8_or_mem | r8_reg | r8_opcode => Register::is_gpr8,
        r16_or_mem | r16_reg | r16_reg_mem | r16_rm | r16_opcode => Register::is_gpr16,
        r32_or_mem | r32_reg | r32_reg_mem | r32_rm | r32_opcode | r32_vvvv => Register::is_gpr32,
        r64_or_mem | r64_reg | r64_reg_mem | r64_rm | r64_opcode | r64_vvvv => Register::is_gpr64,
        mm_or_mem | mm_reg | mm_rm => Register::is_mm,
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmmp3_vvvv | xmm_is4 | xmm_is5 => Register::is_xmm,
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 | ymm_is5 => Register::is_ymm,
        zmm_or_mem | zmm_reg | zmm_rm | zmm_vvvv | zmmp3_vvvv => Register::is_zmm,
        k_or_mem | k_reg | kp1_reg | k_rm | k_vvvv => Register::is_k,
        tmm_reg | tmm_rm | tmm_vvvv => Register::is_tmm,
        seg_reg => Register::is_segment_register,
        cr_reg => Register::is_cr,
        dr_reg => Register::is_dr,
        sti_opcode => Register::is_st,
        st0 => |register| register == Register::ST0,
        fs => |register| register == Register::FS,
        gs => |register| register == Register::GS,
        al => |register| register == Register::AL,
        cl => |register| register == Register::CL,
        ax => |register| register == Register::AX,
        dx => |register| register == Register::DX,
        eax => |register| register == Register::EAX,
        rax => |register| register == Register::RAX,
        _ => |_| false,
    };
    let memory = matches!(
        kind,
        r8_or_mem
            | r16_or_mem
            | r32_or_mem
            | r64_or_mem
            | mm_or_mem
            | xmm_or_mem
            | ymm_or_mem
            | zmm_or_mem
            | k_or_mem
            | mem
            | sibmem
            | mem_offs
            | mem_vsib32x
            | mem_vsib64x
            | mem_vsib32y
            | mem_vsib64y
            | mem_vsib32z
            | mem_vsib64z
    );
    (registers, memory)
}

/// The operands of a string instruction, which the text may leave out.
fn implied(kind: Kind) -> Option<OpKind> {
    match kind {
        Kind::seg_rSI => Some(OpKind::MemorySegRSI),
        Kind::es_rDI => Some(OpKind::MemoryESRDI),
        Kind::seg_rDI => Some(OpKind::MemorySegRDI),
        Kind::seg_rBX_al => Some(OpKind::Memory),
        _ => None,
    }
}

const ACCUMULATORS: [Register; 4] = [Register::AL, Register::AX, Register::EAX, Register::RAX];

/// The size that an AT&T suffix states for this form.
fn suffix_size(code: Code) -> Option<usize> {
    let form = code.op_code();
    let mut sizes =
        form.op_kinds().iter().filter_map(|&kind| ACCUMULATORS.into_iter().find(|&register| accepts(kind).0(register)));
    let by_source = matches!(code.mnemonic(), Mnemonic::Crc32 | Mnemonic::Movsx | Mnemonic::Movzx);
    let register = if by_source { sizes.next_back() } else { sizes.next() };
    let is_descriptor_table = form.memory_size() == MemorySize::Fword10;
    let stated = [form.operand_size() as usize / 8, if is_descriptor_table { 8 } else { form.memory_size().size() }];
    register.map(register_size).or(stated.into_iter().find(|&size| size != 0))
}

fn is_branch(kind: Kind) -> bool {
    matches!(kind, Kind::br64_1 | Kind::br64_4 | Kind::xbegin_4)
}

/// How an immediate of this kind is held, if it can hold the value.
fn immediate_kind(kind: Kind, value: &Value, wide: bool) -> Option<OpKind> {
    let settled = value.as_settled();
    // The operand's own width may be given as an unsigned number.
    let short = |bits: u32| {
        settled.is_some_and(|number| {
            let wrapped = if bits < 64 && number >> (bits - 1) == 1 { number - (1 << bits) } else { number };
            i8::try_from(wrapped).is_ok()
        })
    };
    Some(match kind {
        Kind::imm8 => OpKind::Immediate8,
        Kind::imm8_const_1 if settled == Some(1) => OpKind::Immediate8,
        Kind::imm8sex16 if short(16) => OpKind::Immediate8to16,
        Kind::imm8sex32 if short(32) => OpKind::Immediate8to32,
        Kind::imm8sex64 if short(64) => OpKind::Immediate8to64,
        Kind::imm16 => OpKind::Immediate16,
        Kind::imm32 => OpKind::Immediate32,
        Kind::imm32sex64 if !wide && settled.is_none_or(|number| i32::try_from(number).is_ok()) => {
            OpKind::Immediate32to64
        }
        Kind::imm64 => OpKind::Immediate64,
        _ => return None,
    })
}

fn set_memory(instruction: &mut Instruction, memory: &Memory, request: Request) {
    let narrow = [memory.base, memory.index].iter().any(|register| register.is_gpr32() || *register == Register::EIP);
    let full = if narrow { 4 } else { 8 };
    let can_shorten = memory.base.is_gpr() && !request.decorations.long_displacement;
    let mut displacement = 0;
    let size = match memory.displacement.as_settled().filter(|_| can_shorten) {
        Some(0) => 0,
        // After EVEX, a byte counts in units of the operand's size, which only the encoder knows.
        Some(number) if instruction.op_code().encoding() == EncodingKind::EVEX && i16::try_from(number).is_ok() => {
            displacement = number;
            1
        }
        Some(-128..128) => 1,
        _ => full,
    };
    instruction.set_memory_displ_size(size);
    instruction.set_memory_displacement64(displacement as u64);
    instruction.set_memory_base(memory.base);
    instruction.set_memory_index(memory.index);
    instruction.set_memory_index_scale(memory.scale);
    instruction.set_segment_prefix(memory.segment);
}

fn set_operand(
    instruction: &mut Instruction,
    number: u32,
    kind: Kind,
    operand: &Operand,
    request: Request,
) -> Option<()> {
    let (takes_register, takes_memory) = accepts(kind);
    let held_as = match operand {
        Operand::Register(register) if takes_register(*register) => {
            instruction.try_set_op_register(number, *register).ok()?;
            OpKind::Register
        }
        Operand::Immediate(value) => match immediate_kind(kind, value, request.sense.wide)? {
            _ if instruction.code().mnemonic() == Mnemonic::Enter && number == 1 => OpKind::Immediate8_2nd,
            OpKind::Immediate8 if number > 0 && instruction.op_kind(number - 1) == OpKind::Immediate8 => {
                OpKind::Immediate8_2nd
            }
            held_as => held_as,
        },
        Operand::Memory(memory) if is_branch(kind) && memory.bare => OpKind::NearBranch64,
        Operand::Memory(memory) if implied(kind).is_some() => {
            instruction.set_segment_prefix(if kind == Kind::es_rDI {
                instruction.segment_prefix()
            } else {
                memory.segment
            });
            let expected = match kind {
                Kind::seg_rSI => Register::RSI,
                Kind::seg_rBX_al => Register::RBX,
                _ => Register::RDI,
            };
            implied(kind).filter(|_| memory.base == expected)?
        }
        Operand::Memory(memory) if takes_memory && (kind == Kind::mem_offs) == request.sense.wide => {
            let form = instruction.code().op_code();
            let size =
                if request.decorations.copies.is_some() { form.broadcast_memory_size() } else { form.memory_size() }
                    .size();
            let is_jump = matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Jmp);
            if memory.size.is_some_and(|stated| size != 0 && stated != size)
                || is_jump && memory.bare
                || !memory.is_addressable()
            {
                return None;
            }
            set_memory(instruction, memory, request);
            OpKind::Memory
        }
        _ => return None,
    };
    if kind == Kind::imm8_const_1 {
        instruction.set_immediate8(1);
    }
    instruction.try_set_op_kind(number, held_as).ok()
}

fn is_far(code: Code) -> bool {
    matches!(code.mnemonic(), Mnemonic::Call | Mnemonic::Jmp)
        && matches!(code.op_code().memory_size(), MemorySize::SegPtr16 | MemorySize::SegPtr32 | MemorySize::SegPtr64)
}

fn try_form(code: Code, operands: &[Operand], request: Request) -> Option<Candidate> {
    let form = code.op_code();
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    let kinds = form.op_kinds();
    let sized = request.sense.size.is_none_or(|size| suffix_size(code).is_none_or(|own| own == size));
    // `xchg %eax, %eax` must clear the upper half, and its short form is a no-op.
    let is_nop = code == Code::Xchg_r32_EAX && matches!(operands, [Operand::Register(Register::EAX), _]);
    if !sized || is_nop || is_far(code) != request.sense.far {
        return None;
    }
    if code == Code::Xlat_m8 {
        instruction.set_memory_base(Register::RBX);
        instruction.set_memory_index(Register::AL);
    }
    let all_given = operands.len() == kinds.len();
    let mut given = operands.iter();
    for (number, &kind) in (0..).zip(kinds) {
        match implied(kind) {
            Some(held_as) if !all_given => instruction.try_set_op_kind(number, held_as).ok()?,
            None if operands.is_empty()
                && kinds.iter().any(|&kind| implied(kind).is_some())
                && !matches!(kind, Kind::mm_reg | Kind::xmm_reg) =>
            {
                let register =
                    ACCUMULATORS.into_iter().chain([Register::DX]).find(|&register| accepts(kind).0(register))?;
                instruction.try_set_op_register(number, register).ok()?;
            }
            _ => set_operand(&mut instruction, number, kind, given.next()?, request)?,
        }
    }
    request.decorations.apply(&mut instruction)?;
    let mut encoder = given.next().is_none().then(|| Encoder::new(64))?;
    encoder.encode(&instruction, 0).ok()?;
    Some(Candidate {
        code,
        offsets: encoder.get_constant_offsets(),
        bytes: encoder.take_buffer(),
        operands: operands.to_vec(),
    })
}

impl Candidate {
    fn memory(&self) -> Option<&Memory> {
        self.operands.iter().find_map(|operand| if let Operand::Memory(memory) = operand { Some(memory) } else { None })
    }

    /// Lower for the sizes and the prefix that are meant when the text states none.
    fn rank(&self) -> (bool, bool, bool) {
        let form = self.code.op_code();
        let unusual = if form.default_op_size64() { form.operand_size() != 64 } else { form.operand_size() == 16 };
        (form.address_size() == 32, unusual, has_later_prefix(self.code))
    }
}

impl Assembler {
    pub(super) fn instruction(&mut self, mut cursor: Cursor) -> Outcome {
        let mut decorations = Decorations::default();
        let name = loop {
            decorations.read(&mut cursor)?;
            let name = cursor.word().to_ascii_lowercase();
            let Some(prefix) = mnemonic::prefix(&name) else { break name };
            self.emit(&[prefix])?;
            cursor.eat("/");
            if cursor.is_empty() {
                return Ok(());
            }
        };
        let mut operands = Vec::new();
        let mut is_first = true;
        while !cursor.is_empty() && (std::mem::take(&mut is_first) || cursor.eat(",")) {
            // A rounding mode stands alone between two commas.
            if !decorations.read(&mut cursor)? {
                operands.push(self.operand(&mut cursor)?);
                decorations.read(&mut cursor)?;
            }
        }
        cursor.expect_end()?;
        if self.dialect.syntax == Syntax::Att && !name.starts_with("enter") {
            operands.reverse();
        }
        if name == "int" && matches!(&operands[..], [Operand::Immediate(value)] if value.as_settled() == Some(3)) {
            return self.instruction(Cursor::new("int3"));
        }
        let senses = mnemonic::senses(&name, self.dialect.syntax, &operands);
        for &sense in &senses {
            let candidates = self.candidates(&operands, Request { sense, decorations });
            if let Some(candidate) = self.choose(candidates, decorations.long_displacement)? {
                return self.write(&candidate);
            }
        }
        Err(if senses.is_empty() { "unknown instruction" } else { "the instruction has no form with these operands" }
            .into())
    }

    fn candidates(&self, written: &[Operand], request: Request) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for mut operands in mnemonic::operand_lists(request.sense.forms[0].mnemonic(), written) {
            operands.extend(request.sense.immediate.map(|value| Operand::Immediate(Value::number(value.into()))));
            let spelled = |&code| if self.dialect.syntax == Syntax::Att { mnemonic::att_x87_form(code) } else { code };
            candidates
                .extend(request.sense.forms.iter().map(spelled).filter_map(|code| try_form(code, &operands, request)));
        }
        candidates
    }

    fn choose(&mut self, mut candidates: Vec<Candidate>, long_displacement: bool) -> Outcome<Option<Candidate>> {
        let Some(best) = candidates.iter().map(Candidate::rank).min() else { return Ok(None) };
        // A 16-bit form is one of several sizes that an operand in memory could have, unless the default is 64 bits.
        let size = |candidate: &Candidate| candidate.code.op_code().memory_size().size();
        let first = &candidates[0];
        let open = first.memory().is_some() && candidates.iter().any(|other| size(other) != size(first));
        let has_default = candidates.iter().any(|candidate| candidate.code.op_code().default_op_size64())
            || matches!(
                first.code.mnemonic(),
                Mnemonic::Nop | Mnemonic::Bt | Mnemonic::Bts | Mnemonic::Btr | Mnemonic::Btc
            )
            || is_far(first.code)
            || size(first) > 10;
        if open && !has_default {
            return Err("the size of the operand is not stated".into());
        }
        candidates.retain(|candidate| candidate.rank() == best);
        let longest = candidates.iter().map(|candidate| candidate.bytes.len()).max().unwrap_or(0);
        let has = |candidate: &Candidate, kind| candidate.code.op_code().op0_kind() == kind;
        if let Some(target) =
            candidates.iter().find(|candidate| has(candidate, Kind::br64_4)).and_then(Candidate::memory)
            && candidates.len() > 1
            && (long_displacement || !self.branch_is_short(&target.displacement, longest))
        {
            candidates.retain(|candidate| has(candidate, Kind::br64_4));
        }
        Ok(candidates.into_iter().min_by_key(|candidate| {
            (candidate.bytes.len(), candidate.offsets.immediate_size(), candidate.code.op_code().operand_size())
        }))
    }

    fn write(&mut self, candidate: &Candidate) -> Outcome {
        let Candidate { code, bytes, offsets, operands } = candidate;
        let mut fields = Vec::new();
        let mut immediates = [
            (offsets.immediate_offset(), offsets.immediate_size()),
            (offsets.immediate_offset2(), offsets.immediate_size2()),
        ]
        .into_iter();
        for (operand, &kind) in operands.iter().zip(code.op_code().op_kinds()) {
            let displacement = (offsets.displacement_offset(), offsets.displacement_size());
            let ((start, size), value) = match operand {
                Operand::Immediate(value) if kind != Kind::imm8_const_1 => {
                    (immediates.next().unwrap_or_default(), value)
                }
                Operand::Memory(memory) if is_branch(kind) => {
                    let size = if kind == Kind::br64_1 { 1 } else { 4 };
                    ((bytes.len() - size, size), &memory.displacement)
                }
                Operand::Memory(_) if displacement.1 == 1 && code.op_code().encoding() == EncodingKind::EVEX => {
                    continue;
                }
                Operand::Memory(memory) => (displacement, &memory.displacement),
                _ => continue,
            };
            let (value, reading) = match (operand, kind) {
                _ if is_branch(kind) => (value.clone(), Reading::Branch(size)),
                (Operand::Memory(memory), _) if memory.base.is_ip() => {
                    (value.clone(), Reading::Relative(bytes.len() - start))
                }
                (Operand::Memory(memory), _) if memory.base.is_gpr32() => (value.clone(), Reading::Plain),
                (Operand::Memory(_), _) | (_, Kind::imm32sex64) => (value.clone(), Reading::SignExtended),
                (_, Kind::imm8sex16 | Kind::imm8sex32) => {
                    (Value::number((value.constant as i8).into()), Reading::Plain)
                }
                _ => (value.clone(), Reading::Plain),
            };
            fields.extend((size != 0).then_some((start, size, value, reading)));
        }
        sort_by_key(&mut fields, |&(start, ..)| start);
        let mut done = 0;
        let mut outcome = Ok(());
        for (start, size, value, reading) in fields {
            self.emit(&bytes[done..start])?;
            outcome = outcome.and(self.field(&value, size, reading));
            done = start + size;
        }
        self.emit(&bytes[done..]).and(outcome)
    }
}
