//! One instruction to bytes, through iced-x86, in its shortest form and with its relocation.

use iced_x86::{Code, Instruction, OpKind, Register};
use object::elf;

use super::emit::Emitter;
use super::lower::Mode;
use super::operands::{self, Kind};
use super::table::reg;
use super::{avx512, features};
use crate::machine::{Address, Anchor, Arg, Class, Referent, Reg, Relocation};
use crate::{Error, Result};

/// In a table's `encode` column, these stand for one byte.
const BYTE: u32 = 1 << 16;
pub(super) const LOCK: u32 = BYTE | 0xf0;
pub(super) const REP: u32 = BYTE | 0xf3;
pub(super) const MOVSB: u32 = BYTE | 0xa4;

/// The register of the size that an operand of this kind has.
fn sized(reg: Reg, kind: Kind) -> Register {
    let number = u32::from(reg.number());
    match kind {
        Kind::Register(first @ (Register::YMM0 | Register::ZMM0)) => first + number,
        _ if reg.class() == Class::Float => Register::XMM0 + number,
        _ if reg.class() == Class::Mask => Register::K0 + number,
        // iced numbers AH to BH between BL and SPL.
        Kind::Register(Register::AL) => Register::AL + if number < 4 { number } else { number + 4 },
        Kind::Register(first @ (Register::AX | Register::EAX)) => first + number,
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
    pub fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.length += bytes.len() as u32;
    }

    /// One step of a row.
    pub fn put_step(&mut self, code: u32, args: &[Arg]) -> Result<()> {
        if matches!(code, LOCK | REP) {
            self.prefix(code as u8);
            return Ok(());
        }
        if code & BYTE != 0 {
            self.bytes(&[code as u8]);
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
        if let (Code::Lea_r64_m, &[to, Arg::Address(address)]) = (code, args)
            && self.frame.resolve(address) == Address::of(reg::RSP, self.raised)
        {
            return self.put(Code::Mov_r64_rm64, &[to, Arg::Reg(reg::RSP)]);
        }
        self.fence_around(code, args);
        let code = shortest(code, args);
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        if self.cx.features.has(features::EVEX) {
            avx512::evex::start(code, args, &mut instruction)?;
        }
        let mut reference = None;
        for ((index, kind), &arg) in (0..).zip(operands::of(code)).zip(args) {
            let Some(kind) = kind else { break };
            match arg {
                Arg::Reg(reg) => instruction.set_op_register(index, sized(reg, kind)),
                Arg::Number(number) if kind == Kind::Register(Register::ST0) => {
                    instruction.set_op_register(index, Register::ST0 + number as u32);
                }
                Arg::Number(number) => set_number(&mut instruction, index, kind, number),
                Arg::Address(address) => {
                    instruction.set_op_kind(index, OpKind::Memory);
                    reference =
                        self.set_address(&mut instruction, address, matches!(code, Code::Call_rm64 | Code::Jmp_rm64));
                    if address.index.is_some() && address.index.class() == Class::Float {
                        instruction.set_memory_index(sized(address.index, kind));
                    }
                }
                Arg::Code(_) => return Err(Error::internal("a condition must be an encoding's last operand")),
            }
        }
        let length = self
            .encoder
            .encode(&instruction, 0)
            .map_err(|error| Error::internal(format!("cannot encode {code:?}: {error}")))?;
        if let Some(mut relocation) = reference {
            let at = self.encoder.get_constant_offsets().displacement_offset();
            if instruction.is_ip_rel_memory_operand() {
                relocation.addend -= (length - at) as i64;
            }
            self.code.relocations.push(Relocation { offset: self.length + at as u32, ..relocation });
        }
        self.length += length as u32;
        Ok(())
    }

    pub fn referent(&self, anchor: Anchor) -> Option<Referent> {
        Referent::of(anchor, self.function)
    }

    fn set_address(&self, instruction: &mut Instruction, address: Address, is_jump: bool) -> Option<Relocation> {
        let mut address = self.frame.resolve(address);
        if address.base == reg::RSP {
            address.offset = address.offset.wrapping_sub(self.raised);
        }
        // Without a base, an index takes four bytes of displacement.
        if !address.base.is_some() && address.scale <= 2 {
            address.base = address.index;
            address.index = if address.scale == 2 { address.index } else { Reg::NONE };
            address.scale = 1;
        }
        let full = |reg: Reg| if reg.is_some() { sized(reg, Kind::Register(Register::RAX)) } else { Register::None };
        instruction.set_memory_base(full(address.base));
        instruction.set_memory_index(full(address.index));
        instruction.set_memory_index_scale(address.scale.into());
        match address.mode {
            Mode::FS => instruction.set_segment_prefix(Register::FS),
            Mode::GS => instruction.set_segment_prefix(Register::GS),
            _ => {}
        }
        let Some(to) = self.referent(address.anchor) else {
            instruction.set_memory_displacement64(i64::from(address.offset) as u64);
            instruction.set_memory_displ_size(if address.base.is_some() { u32::from(address.offset != 0) } else { 8 });
            return None;
        };
        instruction.set_memory_displ_size(8);
        let is_relative = !address.base.is_some() && !address.index.is_some() && address.mode != Mode::BLOCK_OFFSET;
        if is_relative {
            instruction.set_memory_base(Register::RIP);
        }
        let kind = match address.mode {
            Mode::GOT if is_jump => elf::R_X86_64_GOTPCRELX,
            Mode::GOT => elf::R_X86_64_REX_GOTPCRELX,
            Mode::BLOCK_OFFSET => elf::R_X86_64_DTPOFF32,
            Mode::THREAD_OFFSET => elf::R_X86_64_TPOFF32,
            Mode::GOT_THREAD_OFFSET => elf::R_X86_64_GOTTPOFF,
            _ if is_relative => elf::R_X86_64_PC32,
            _ => elf::R_X86_64_32S,
        };
        Some(Relocation { offset: 0, kind: kind.0, to, addend: address.offset.into() })
    }
}

fn set_number(instruction: &mut Instruction, index: u32, kind: Kind, number: i64) {
    let kind = if let Kind::Number(kind) = kind { kind } else { OpKind::Immediate8 };
    instruction.set_op_kind(index, kind);
    instruction.set_immediate_u64(index, number as u64);
}
