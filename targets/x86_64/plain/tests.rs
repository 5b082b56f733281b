use iced_x86::{Code, Encoder, Instruction, OpCodeOperandKind as Kind};

use super::super::avx512::evex::start;
use super::super::encode::{Memory, set_operands};
use super::super::lower::Mode;
use super::{FORMS, Field, Scheme, encode, evex};
use crate::machine::{Address, Arg, Class, Reg};

const NUMBERS: [u8; 8] = [0, 3, 4, 5, 7, 8, 12, 13];

fn addresses() -> Vec<Memory> {
    let integer = |number| Reg::physical(Class::Int, number);
    let registers = || NUMBERS.map(integer).into_iter().chain([Reg::NONE]);
    let mut all = Vec::new();
    for (base, index) in registers().flat_map(|base| registers().map(move |index| (base, index))) {
        for (offset, scale, mode) in [(0, 1, Mode::PLAIN), (-128, 4, Mode::FS), (128, 8, Mode::GS), (6, 2, Mode::PLAIN)]
        {
            let scale = if index.is_some() { scale } else { 1 };
            let memory = Memory { base, index, scale, offset, mode, is_relocated: false, is_relative: false };
            let is_relative = !base.is_some() && !index.is_some();
            all.extend([memory, Memory { offset: 0, is_relocated: true, is_relative, ..memory }]);
        }
    }
    all.retain(|memory| memory.index != integer(4));
    all
}

fn operand(field: Field, kind: Kind, number: u8, in_memory: bool) -> Arg {
    let class = match format!("{kind:?}").as_bytes() {
        [b'x' | b'y' | b'z', ..] => Class::Float,
        [b'k', ..] => Class::Mask,
        _ => Class::Int,
    };
    match field {
        Field::Rm | Field::ByteRm if in_memory => Arg::Address(Address::NONE),
        Field::RmMemory => Arg::Address(Address::NONE),
        Field::Accumulator => Arg::Reg(Reg::physical(class, 0)),
        Field::Counter => Arg::Reg(Reg::physical(class, 1)),
        Field::One => Arg::Number(1),
        Field::Imm8 | Field::Imm16 | Field::Imm32 | Field::Imm64 => Arg::Number(i64::from(number) * 9 - 50),
        _ => Arg::Reg(Reg::physical(class, if class == Class::Mask { number % 8 } else { number })),
    }
}

/// Gives an instruction, by turns, what only an EVEX prefix can say.
fn use_evex(code: Code, turn: usize, args: &mut Vec<Arg>, memory: Option<&mut Memory>) {
    let is_broadcast = code.op_code().can_broadcast() && turn.is_multiple_of(3);
    for (at, arg) in args.iter_mut().enumerate() {
        match arg {
            Arg::Reg(reg) if reg.class() == Class::Float && turn >> at & 1 == 1 => {
                *reg = Reg::physical(Class::Float, reg.number() + 16);
            }
            Arg::Address(address) if is_broadcast => address.mode = Mode::BROADCAST,
            _ => {}
        }
    }
    if is_broadcast && let Some(memory) = memory {
        memory.mode = Mode::BROADCAST;
    }
    if code.op_code().can_use_op_mask_register() && turn % 5 < 3 {
        args.push(Arg::Reg(Reg::physical(Class::Mask, 1 + turn as u8 % 7)));
        args.extend((turn % 5 == 1).then_some(Arg::Number(1)));
    }
}

#[test]
fn every_plain_form_has_the_bytes_that_iced_gives() {
    let addresses = addresses();
    let mut turns = addresses.iter().cycle();
    let mut compared = 0;
    for (code, form) in Code::values().zip(FORMS).filter_map(|(code, form)| Some((code, form.as_ref()?))) {
        for turn in 0..2 * NUMBERS.len() {
            let fields = form.fields.iter().zip(code.op_code().op_kinds()).zip(0usize..);
            let choose =
                |((&field, &kind), at): (_, usize)| operand(field, kind, NUMBERS[(turn + 3 * at) % 8], turn >= 8);
            let mut args: Vec<Arg> = fields.map(choose).collect();
            let mut memory =
                if args.iter().any(|arg| matches!(arg, Arg::Address(_))) { turns.next().copied() } else { None };
            let has_evex = matches!(form.scheme, Scheme::Evex { .. });
            if has_evex {
                use_evex(code, turn, &mut args, memory.as_mut());
            }
            let memory = memory.as_ref();
            let encode = if has_evex { evex::encode } else { encode };
            let mut ours = Vec::new();
            let Some(displacement) = encode(code, &args, memory, &mut ours) else { continue };
            let mut instruction = Instruction::default();
            instruction.set_code(code);
            if has_evex {
                start(code, &args, &mut instruction).unwrap();
            }
            set_operands(&mut instruction, code, &args, memory).unwrap();
            let mut encoder = Encoder::new(64);
            encoder.encode(&instruction, 0).unwrap_or_else(|error| panic!("{code:?} {args:?}: {error}"));
            let offsets = encoder.get_constant_offsets();
            let mut theirs = encoder.take_buffer();
            if memory.is_some_and(|memory| memory.is_relocated) {
                assert_eq!(displacement, offsets.displacement_offset(), "{code:?} {memory:?}");
                theirs[displacement..][..4].fill(0);
            }
            assert_eq!(ours, theirs, "{code:?} {args:?} {memory:?}");
            compared += 1;
        }
    }
    assert!(compared > 40_000, "only {compared} instructions are plain");
}
