//! One instruction to bytes, in its shortest form and with its relocation.

use iced_x86::{Code, Encoder, Instruction, OpCodeOperandKind as Kind, OpKind, Register};
use object::elf;

use super::emit::Emitter;
use super::lower::Mode;
use super::table::reg;
use super::{avx512, features, plain};
use crate::machine::{Address, Anchor, Arg, Class, Referent, Reg, Relocation};
use crate::{Error, Result};

/// In a table's `encode` column, these stand for one byte.
const BYTE: u32 = 1 << 16;
pub(super) const LOCK: u32 = BYTE | 0xf0;
pub(super) const REP: u32 = BYTE | 0xf3;
pub(super) const MOVSB: u32 = BYTE | 0xa4;

/// An address as the CPU takes it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    pub base: Reg,
    pub index: Reg,
    pub scale: u8,
    pub offset: i32,
    pub mode: u8,
    /// Whether the linker fills in four bytes of displacement, and whether they count from the next instruction.
    pub is_relocated: bool,
    pub is_relative: bool,
}

/// The register of the size that an operand of this kind has.
fn sized(reg: Reg, kind: Kind) -> Register {
    use Kind::*;
    let number = u32::from(reg.number());
    match kind {
        mem_vsib32y | mem_vsib64y | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 | ymm_or_mem => Register::YMM0 + number,
        mem_vsib32z | mem_vsib64z | zmm_reg | zmm_rm | zmm_vvvv | zmm_or_mem => Register::ZMM0 + number,
        _ if reg.class() == Class::Float => Register::XMM0 + number,
        _ if reg.class() == Class::Mask => Register::K0 + number,
        // iced numbers AH to BH between BL and SPL.
        r8_reg | r8_opcode | r8_or_mem | al | cl => Register::AL + if number < 4 { number } else { number + 4 },
        r16_reg | r16_reg_mem | r16_rm | r16_opcode | r16_or_mem | ax => Register::AX + number,
        r32_reg | r32_reg_mem | r32_rm | r32_opcode | r32_vvvv | r32_or_mem | eax => Register::EAX + number,
        _ => Register::RAX + number,
    }
}

/// The form that takes a sign-extended byte, and the one for the accumulator, where there are such.
#[rustfmt::skip]
fn shorter_forms(code: Code) -> (Option<Code>, Option<Code>) {
    use Code::*;
    macro_rules! forms {
        ($($long:ident $byte:tt $accumulator:tt,)*) => {
            match code { $($long => (forms!(@ $byte), forms!(@ $accumulator)),)* _ => (None, None) }
        };
        (@ _) => { None };
        (@ $code:ident) => { Some($code) };
    }
    forms! {
        Add_rm8_imm8 _ Add_AL_imm8, Add_rm16_imm16 Add_rm16_imm8 Add_AX_imm16,
        Add_rm32_imm32 Add_rm32_imm8 Add_EAX_imm32, Add_rm64_imm32 Add_rm64_imm8 Add_RAX_imm32,
        Sub_rm8_imm8 _ Sub_AL_imm8, Sub_rm16_imm16 Sub_rm16_imm8 Sub_AX_imm16,
        Sub_rm32_imm32 Sub_rm32_imm8 Sub_EAX_imm32, Sub_rm64_imm32 Sub_rm64_imm8 Sub_RAX_imm32,
        And_rm8_imm8 _ And_AL_imm8, And_rm16_imm16 And_rm16_imm8 And_AX_imm16,
        And_rm32_imm32 And_rm32_imm8 And_EAX_imm32, And_rm64_imm32 And_rm64_imm8 And_RAX_imm32,
        Or_rm8_imm8 _ Or_AL_imm8, Or_rm16_imm16 Or_rm16_imm8 Or_AX_imm16,
        Or_rm32_imm32 Or_rm32_imm8 Or_EAX_imm32, Or_rm64_imm32 Or_rm64_imm8 Or_RAX_imm32,
        Xor_rm8_imm8 _ Xor_AL_imm8, Xor_rm16_imm16 Xor_rm16_imm8 Xor_AX_imm16,
        Xor_rm32_imm32 Xor_rm32_imm8 Xor_EAX_imm32, Xor_rm64_imm32 Xor_rm64_imm8 Xor_RAX_imm32,
        Cmp_rm8_imm8 _ Cmp_AL_imm8, Cmp_rm16_imm16 Cmp_rm16_imm8 Cmp_AX_imm16,
        Cmp_rm32_imm32 Cmp_rm32_imm8 Cmp_EAX_imm32, Cmp_rm64_imm32 Cmp_rm64_imm8 Cmp_RAX_imm32,
        Adc_rm32_imm32 Adc_rm32_imm8 _, Adc_rm64_imm32 Adc_rm64_imm8 _,
        Sbb_rm32_imm32 Sbb_rm32_imm8 _, Sbb_rm64_imm32 Sbb_rm64_imm8 _,
        Test_rm8_imm8 _ Test_AL_imm8, Test_rm32_imm32 _ Test_EAX_imm32,
        Test_rm64_imm32 _ Test_RAX_imm32, Imul_r32_rm32_imm32 Imul_r32_rm32_imm8 _,
        Imul_r64_rm64_imm32 Imul_r64_rm64_imm8 _,
    }
}

fn shortest(code: Code, args: &[Arg]) -> Code {
    use Code::*;
    let Some(&Arg::Number(number)) = args.last() else { return code };
    match (code, number) {
        (Shr_rm8_imm8, 1) => return Shr_rm8_1,
        (Shr_rm16_imm8, 1) => return Shr_rm16_1,
        (Shr_rm32_imm8, 1) => return Shr_rm32_1,
        (Shr_rm64_imm8, 1) => return Shr_rm64_1,
        (Sar_rm32_imm8, 1) => return Sar_rm32_1,
        (Sar_rm64_imm8, 1) => return Sar_rm64_1,
        _ => {}
    }
    let (byte, accumulator) = shorter_forms(code);
    let byte = if i8::try_from(number as i32).is_ok() { byte } else { None };
    byte.or(accumulator.filter(|_| matches!(args[0], Arg::Reg(Reg(0))))).unwrap_or(code)
}

/// A condition picks among sixteen codes, which iced lists in the order of their encodings.
fn with_condition(code: Code, encoding: u8) -> Result<Code> {
    let stride = if code == Code::Seto_rm8 { 1 } else { 3 };
    let chosen = (encoding < 16).then(|| Code::try_from(code as usize + stride * usize::from(encoding)).ok()).flatten();
    chosen.ok_or_else(|| Error::internal("only a jump can test two conditions"))
}

impl Emitter<'_> {
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.bytes.extend_from_slice(bytes);
    }

    /// One step of a row.
    #[inline]
    pub fn put_step(&mut self, code: u32, args: &[Arg]) -> Result<()> {
        if code & BYTE != 0 {
            if matches!(code, LOCK | REP) {
                self.prefix(code as u8)
            } else {
                self.bytes(&[code as u8])
            }
            return Ok(());
        }
        let code = Code::try_from(code as usize).map_err(|_| Error::internal("a table names no instruction"))?;
        let scattered =
            |base, index, scale| Arg::Address(Address { index, scale: scale as u8, ..Address::of(base, 0) });
        match args {
            [rest @ .., Arg::Code(condition)] => {
                self.put(with_condition(code, self.body.codes[usize::from(*condition)].encoding)?, rest)
            }
            // A gather's or scatter's address is written as its base, its vector of indices and their scale.
            &[to, Arg::Reg(base), Arg::Reg(index), Arg::Number(scale), mask] if base.class() == Class::Int => {
                self.put(code, &[to, scattered(base, index, scale), mask])
            }
            &[Arg::Reg(base), Arg::Reg(index), Arg::Number(scale), from, mask] if base.class() == Class::Int => {
                self.put(code, &[scattered(base, index, scale), from, mask])
            }
            _ => self.put(code, args),
        }
    }

    pub fn put(&mut self, code: Code, args: &[Arg]) -> Result<()> {
        let address = args.iter().find_map(|arg| if let Arg::Address(address) = arg { Some(address) } else { None });
        let address = address.map(|&address| self.frame.resolve(address));
        if code == Code::Lea_r64_m && address == Some(Address::of(reg::RSP, self.raised)) {
            return self.put(Code::Mov_r64_rm64, &[args[0], Arg::Reg(reg::RSP)]);
        }
        self.fence_around(code, args);
        let code = shortest(code, args);
        let memory = address.map(|address| self.locate(address));
        let displacement = match plain::encode(code, args, memory.as_ref(), &mut self.code.bytes) {
            Some(displacement) => displacement,
            None => self.put_rare(code, args, memory.as_ref())?,
        };
        if let (Some(address), Some(Memory { is_relocated: true, is_relative, .. })) = (address, memory) {
            self.relocate(code, address, is_relative, displacement);
        }
        Ok(())
    }

    /// Has the linker fill in the displacement of the instruction that was just encoded.
    fn relocate(&mut self, code: Code, address: Address, is_relative: bool, displacement: usize) {
        let kind = match address.mode {
            Mode::GOT if matches!(code, Code::Call_rm64 | Code::Jmp_rm64) => elf::R_X86_64_GOTPCRELX,
            Mode::GOT => elf::R_X86_64_REX_GOTPCRELX,
            Mode::BLOCK_OFFSET => elf::R_X86_64_DTPOFF32,
            Mode::THREAD_OFFSET => elf::R_X86_64_TPOFF32,
            Mode::GOT_THREAD_OFFSET => elf::R_X86_64_GOTTPOFF,
            _ if is_relative => elf::R_X86_64_PC32,
            _ => elf::R_X86_64_32S,
        };
        // The CPU counts from the end of the instruction.
        let rest = if is_relative { self.code.bytes.len() - displacement } else { 0 };
        let addend = i64::from(address.offset) - rest as i64;
        self.code.bytes[displacement..][..4].fill(0);
        let to = self.referent(address.anchor).expect("only what is outside the frame is relocated");
        self.code.relocations.push(Relocation { offset: displacement as u32, kind: kind.0, to, addend });
    }

    /// As `plain::encode`, for any instruction.
    #[cold]
    fn put_rare(&mut self, code: Code, args: &[Arg], memory: Option<&Memory>) -> Result<usize> {
        // A fence is often all that a program would have iced-x86 set up its megabyte of tables for.
        if code == Code::Mfence {
            self.code.bytes.extend([0x0f, 0xae, 0xf0]);
            return Ok(self.code.bytes.len());
        }
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        if self.cx.features.has(features::EVEX) {
            if let Some(displacement) = plain::evex::encode(code, args, memory, &mut self.code.bytes) {
                return Ok(displacement);
            }
            avx512::evex::start(code, args, &mut instruction)?;
        }
        set_operands(&mut instruction, code, args, memory)?;
        let start = self.code.bytes.len();
        let encoder = self.encoder.get_or_insert_with(|| Encoder::new(64));
        encoder.set_buffer(std::mem::take(&mut self.code.bytes));
        let encoded = encoder.encode(&instruction, 0);
        self.code.bytes = encoder.take_buffer();
        encoded.map_err(|error| Error::internal(format!("cannot encode `{}`: {error}", code.op_code())))?;
        Ok(start + encoder.get_constant_offsets().displacement_offset())
    }

    pub fn referent(&self, anchor: Anchor) -> Option<Referent> {
        Referent::of(anchor, self.function)
    }

    /// For an address whose place in the frame has been resolved.
    fn locate(&self, address: Address) -> Memory {
        let Address { anchor, mut base, mut index, mut offset, mut scale, mode } = address;
        if base == reg::RSP {
            offset = offset.wrapping_sub(self.raised);
        }
        // Without a base, an index takes four bytes of displacement.
        if !base.is_some() && scale <= 2 {
            base = index;
            index = if scale == 2 { index } else { Reg::NONE };
            scale = 1;
        }
        // These two need a displacement as a base, but not as an index.
        if matches!(base, reg::RBP | reg::R13)
            && offset == 0
            && scale == 1
            && index.is_some()
            && index.class() == Class::Int
        {
            std::mem::swap(&mut base, &mut index);
        }
        let memory = Memory { base, index, scale, offset, mode, is_relocated: false, is_relative: false };
        if matches!(anchor, Anchor::None | Anchor::Patched(_)) {
            return memory;
        }
        let is_relative = !base.is_some() && !index.is_some() && mode != Mode::BLOCK_OFFSET;
        Memory { offset: 0, is_relocated: true, is_relative, ..memory }
    }
}

pub(super) fn set_operands(
    instruction: &mut Instruction,
    code: Code,
    args: &[Arg],
    memory: Option<&Memory>,
) -> Result<()> {
    for ((index, &kind), &arg) in (0..).zip(code.op_code().op_kinds()).zip(args) {
        match (arg, memory) {
            (Arg::Reg(reg), _) => instruction.set_op_register(index, sized(reg, kind)),
            (Arg::Number(number), _) if matches!(kind, Kind::st0 | Kind::sti_opcode) => {
                instruction.set_op_register(index, Register::ST0 + number as u32);
            }
            (Arg::Number(number), _) => set_number(instruction, index, kind, number),
            (Arg::Address(_), Some(memory)) => {
                instruction.set_op_kind(index, OpKind::Memory);
                set_memory(instruction, kind, memory);
            }
            _ => return Err(Error::internal("a condition must be an encoding's last operand")),
        }
    }
    Ok(())
}

fn set_memory(instruction: &mut Instruction, kind: Kind, memory: &Memory) {
    let full = |reg: Reg| match reg {
        Reg::NONE => Register::None,
        _ => sized(reg, if reg.class() == Class::Float { kind } else { Kind::r64_reg }),
    };
    instruction.set_memory_base(if memory.is_relative { Register::RIP } else { full(memory.base) });
    instruction.set_memory_index(full(memory.index));
    instruction.set_memory_index_scale(memory.scale.into());
    match memory.mode {
        Mode::FS => instruction.set_segment_prefix(Register::FS),
        Mode::GS => instruction.set_segment_prefix(Register::GS),
        _ => {}
    }
    instruction.set_memory_displacement64(i64::from(memory.offset) as u64);
    let is_long = memory.is_relocated || !memory.base.is_some();
    instruction.set_memory_displ_size(if is_long { 8 } else { u32::from(memory.offset != 0) });
}

fn set_number(instruction: &mut Instruction, index: u32, kind: Kind, number: i64) {
    let (kind, bits) = match kind {
        Kind::imm8sex16 => (OpKind::Immediate8to16, number as i8 as u64),
        Kind::imm8sex32 => (OpKind::Immediate8to32, number as i8 as u64),
        Kind::imm8sex64 => (OpKind::Immediate8to64, number as i8 as u64),
        Kind::imm16 => (OpKind::Immediate16, number as u64),
        Kind::imm32 => (OpKind::Immediate32, number as u64),
        Kind::imm32sex64 => (OpKind::Immediate32to64, number as u64),
        Kind::imm64 => (OpKind::Immediate64, number as u64),
        _ => (OpKind::Immediate8, number as u64),
    };
    instruction.set_op_kind(index, kind);
    instruction.set_immediate_u64(index, bits);
}
