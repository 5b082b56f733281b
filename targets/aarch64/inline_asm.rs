//! Inline assembly: from constraints to the allocator's operands, and from the template to words once they are known.

use std::sync::Arc;

use super::abi::{self, class_of};
use super::assembler::{self, A64, NOP};
use super::emit::Emitter;
use super::form::{Kind, takes};
use super::lower::memory_rows;
use super::syntax::any_register;
use super::table::{FP, SP, row};
use crate::asm::Piece;
use crate::asm::inline::{self, Constraint, Direction};
use crate::ir::{Call, InlineAsm, Op, Passing, SymbolId, Type, Value};
use crate::machine::{Address, Arg, Class, Extra, Inline, Inst, Operand, Place, Reg, RegSet, Role};
use crate::output::{entry_name, quoted};
use crate::select::Selector;
use crate::{Error, Result};

/// What `$N` stands for. A register is the number of one of the instruction's extra operands.
#[derive(Clone, Copy)]
enum Text {
    Register(usize),
    StackPointer,
    Memory(usize),
    Number(i64),
    Symbol(SymbolId, i64),
    Exit(usize),
}

/// What selection leaves for the emitter.
struct Plan {
    template: String,
    operands: Vec<Text>,
}

fn unmet(constraint: &str) -> Error {
    Error::unsupported(format!("in inline assembly: the constraint `{constraint}` cannot be met"))
}

/// The register that `{x3}` names.
fn named(codes: &str) -> Option<Reg> {
    any_register(codes.strip_prefix('{')?.strip_suffix('}')?)
}

/// The letters of a constraint, without those of names.
fn letters(codes: &str) -> &str {
    if codes.starts_with(['{', '@']) { "" } else { codes }
}

fn allows_memory(codes: &str) -> bool {
    letters(codes).contains(['m', 'o', 'Q', 'X', 'g', 'V'])
}

/// A type for the register that stands in for so much memory.
fn type_of_size(bytes: u64) -> Option<Type> {
    match bytes {
        1 | 2 | 4 | 8 => Some(Type::int(8 * bytes as u32)),
        _ => (bytes == 16).then_some(Type::F128),
    }
}

fn immediate(s: &Selector, value: Value, letters: &str) -> Option<Text> {
    let inst = &s.function[value];
    let symbol = |value: Value, offset| match s.function[value].op {
        Op::Symbol(symbol) if letters.contains(['i', 's', 'S', 'X']) => Some(Text::Symbol(symbol, offset)),
        _ => None,
    };
    let number = match inst.op {
        Op::Const(bits) if inst.ty == Type::I1 => bits as i64,
        Op::Const(bits) => inst.ty.signed(bits),
        Op::PtrAdd => return symbol(inst.args[0], s.function.as_signed_const(inst.args[1])?),
        _ => return symbol(value, 0),
    };
    let is_one_step = |is_wide| super::emit::constant_steps(number, is_wide).len() == 1;
    let fits = |letter| match letter {
        'i' | 'n' | 'X' => !inst.ty.is_float(),
        'I' => takes(row::ADD64_I, number),
        'J' => takes(row::ADD64_I, number.wrapping_neg()),
        'K' => takes(row::AND32_I, number),
        'L' => takes(row::AND64_I, number),
        'M' => matches!(number >> 32, 0 | -1) && is_one_step(false),
        'N' => is_one_step(true),
        'Y' | 'Z' | 'z' => number == 0,
        _ => false,
    };
    letters.chars().any(fits).then_some(Text::Number(number))
}

/// The class and the place of a constraint that allows a register.
fn register(codes: &str, ty: Type) -> Option<(Class, Place)> {
    let own = class_of(ty);
    let allows = |wanted: &[char]| letters(codes).contains(wanted);
    let (class, place) = match named(codes) {
        Some(fixed) if abi::ALL.contains(fixed) => (fixed.class(), Place::Fixed(fixed)),
        _ if allows(&['X', 'g']) || allows(&['r']) && allows(&['w']) => (own, Place::Free),
        _ if allows(&['r', 'p']) || codes.starts_with("{@cc") => (Class::Int, Place::Free),
        _ if allows(&['w', 'x', 'y']) => (Class::Float, Place::Free),
        _ => return None,
    };
    (class == Class::Float || ty.bits() <= 64).then_some((class, place))
}

/// Moves a value to a register of the other class, if it is not in this one.
fn to_class(s: &mut Selector, reg: Reg, class: Class) -> Reg {
    match (s.body.virtuals[reg.index()].class, class) {
        (from, to) if from == to => reg,
        (_, Class::Int) => s.emit(row::BITS_OF_D, &[Arg::Reg(reg)]),
        _ => s.emit(row::BITS_TO_D, &[Arg::Reg(reg)]),
    }
}

pub(super) fn lower(s: &mut Selector, value: Value, call: &Call, assembly: &InlineAsm) -> Result<()> {
    let function = s.function;
    let signature = &call.signature;
    if signature.params.iter().chain(&signature.results).any(|param| matches!(param.passing, Passing::Split { .. })) {
        return Err(Error::unsupported("an operand of inline assembly must fit one register"));
    }
    let (clobbers, constraints): (Vec<_>, Vec<_>) =
        inline::constraints(&assembly.constraints).partition(|constraint| constraint.direction == Direction::Clobber);
    let clobbers = clobbers.iter().filter_map(|clobber| named(clobber.codes)).collect::<RegSet>().within(abi::ALL);
    let mut extra = Extra { clobbers, ..Extra::default() };
    // An input that is read late shares its register with no output and no clobber.
    let is_crowded = !clobbers.is_empty() || constraints.iter().any(|constraint| constraint.early);
    let input = |reg, place| Operand {
        reg,
        role: if is_crowded && place == Place::Free { Role::Late } else { Role::Use },
        place,
    };

    let mut plan = Plan { template: assembly.template.clone(), operands: Vec::new() };
    let mut args = function[value].args.iter().copied();
    let mut results = signature.results.iter();
    let mut pointees = call.details.iter().flat_map(|details| &details.pointee_sizes);
    let mut outputs = Vec::new();
    let mut stored = Vec::new();
    let mut exits = 0;
    // `x` and `y` ask for one of the first 16 or 8 registers, which the allocator knows only as fixed ones.
    let named_floats: RegSet = constraints.iter().filter_map(|constraint| named(constraint.codes)).collect();
    let mut low_floats = RegSet::numbered(Class::Float, 0xffff).without(clobbers).without(named_floats).iter();
    for (number, &Constraint { text, direction, early, indirect, codes }) in constraints.iter().enumerate() {
        let index = extra.operands.len();
        let is_tied = constraints.iter().any(|other| other.codes.parse() == Ok(number));
        let pointee = if indirect { pointees.next() } else { None };
        let output = |reg, place| Operand { reg, role: if early && !is_tied { Role::Early } else { Role::Def }, place };
        let mut next_arg = || args.next().ok_or_else(|| unmet(text));
        let mut register = |ty| match register(codes, ty).ok_or_else(|| unmet(text))? {
            (Class::Float, Place::Free) if !codes.contains(['w', 'X', 'g']) => {
                let fixed = low_floats.next().filter(|reg| codes.contains('x') || reg.number() < 8);
                Ok((Class::Float, Place::Fixed(fixed.ok_or_else(|| unmet(text))?)))
            }
            other => Ok::<_, Error>(other),
        };
        if direction == Direction::Output
            && let Some(condition) = codes.strip_prefix("{@cc").and_then(|rest| rest.strip_suffix('}'))
        {
            plan.template += &format!("\ncset ${number}, {condition}");
        }
        let (operand, spelled) = if direction == Direction::Exit {
            exits += 1;
            (None, Text::Exit(exits - 1))
        } else if direction == Direction::Output && indirect && (is_tied || !allows_memory(codes)) {
            let pointer = next_arg()?;
            let ty = pointee.and_then(|&(_, bytes)| type_of_size(bytes)).ok_or_else(|| unmet(text))?;
            let (class, place) = register(ty)?;
            let reg = s.temp(class, ty.bytes().max(8) as u8);
            stored.push((pointer, reg, ty.bytes()));
            (Some(output(reg, place)), Text::Register(index))
        } else if indirect {
            if !allows_memory(codes) {
                return Err(unmet(text));
            }
            (Some(input(s.reg(next_arg()?)?, Place::Free)), Text::Memory(index))
        } else if direction == Direction::Output {
            let ty = results.next().ok_or_else(|| unmet(text))?.ty;
            let (class, place) = register(ty)?;
            let reg = s.temp(class, ty.bytes().next_power_of_two().max(8) as u8);
            outputs.push((reg, ty));
            (Some(output(reg, place)), Text::Register(index))
        } else if let Ok(output) = codes.parse::<usize>() {
            let Some(&Text::Register(tied)) = plan.operands.get(output) else { return Err(unmet(text)) };
            let own = s.reg(next_arg()?)?;
            let reg = to_class(s, own, s.body.virtuals[extra.operands[tied].reg.index()].class);
            let place = match extra.operands[tied] {
                Operand { role: Role::Def, place: Place::Free, .. } => {
                    extra.operands[tied].place = Place::Tied(index as u8);
                    Place::Free
                }
                Operand { role: Role::Def, place: fixed @ Place::Fixed(_), .. } => fixed,
                _ => return Err(unmet(text)),
            };
            (Some(Operand { reg, role: Role::Use, place }), Text::Register(index))
        } else {
            let arg = next_arg()?;
            match immediate(s, arg, letters(codes)) {
                Some(spelled) => (None, spelled),
                None if named(codes) == Some(SP) => (None, Text::StackPointer),
                None => {
                    let (class, place) = register(function[arg].ty)?;
                    let own = s.reg(arg)?;
                    (Some(input(to_class(s, own, class), place)), Text::Register(index))
                }
            }
        };
        plan.operands.push(spelled);
        extra.operands.extend(operand);
    }
    if results.next().is_some() || args.next().is_some() {
        return Err(Error::invalid("the constraints of inline assembly do not match its operands"));
    }
    check_room(s, &extra)?;
    let ends_block = function[value].op.is_terminator();
    if exits > 0 && !ends_block {
        // Its last output tells which label it took.
        let taken = constraints.len() - 1;
        if constraints[taken].text != "=r" {
            return Err(unmet("!i"));
        }
        plan.template += &format!("\nmov ${taken}, #0");
        for exit in 0..exits {
            plan.template += &format!("\nb .Lexit${{:uid}}_end\n.Lexit${{:uid}}_{exit}: mov ${taken}, #{}", exit + 1);
        }
        plan.template += "\n.Lexit${:uid}_end:";
    }
    extra.detail = Some(Arc::new(plan));
    s.emit_with(row::ASSEMBLY, &[], extra);
    for (pointer, reg, bytes) in stored {
        if ends_block {
            return Err(Error::unsupported("an output of `asm goto` cannot be stored from a register"));
        }
        let reg = if bytes == 1 { to_class(s, reg, Class::Int) } else { reg };
        let (_, store) = memory_rows(s.body.virtuals[reg.index()].class, bytes);
        let to = Address::of(s.reg(pointer)?, 0);
        s.emit(store, &[Arg::Address(to), Arg::Reg(reg)]);
    }
    for (number, result) in s.results() {
        let (mut reg, ty) = outputs[number];
        if ends_block && (ty == Type::I1 || class_of(ty) != s.body.virtuals[reg.index()].class) {
            return Err(Error::unsupported("an output of `asm goto` must be in a register of its own class"));
        }
        reg = to_class(s, reg, class_of(ty));
        s.define(result, reg);
    }
    Ok(())
}

/// The allocator cannot say why it fails, so operands that cannot all have a register are refused here.
fn check_room(s: &Selector, extra: &Extra) -> Result<()> {
    let mut fixed = [RegSet(0); 2];
    let mut needed = [Class::Int, Class::Float].map(|class| extra.clobbers.numbers(class).count_ones());
    let mut repeats = false;
    for operand in &extra.operands {
        needed[s.body.virtuals[operand.reg.index()].class as usize] +=
            u32::from(!matches!(operand.place, Place::Tied(_)));
        if let Place::Fixed(reg) = operand.place {
            let taken = &mut fixed[usize::from(operand.role.is_result())];
            repeats |= taken.contains(reg);
            taken.insert(reg);
        }
    }
    // The frame pointer and the platform's register may be taken, and so may the floats that calls keep half of.
    let has_free = extra.operands.iter().any(|operand| !matches!(operand.place, Place::Fixed(_)));
    let is_over = |class: Class, most| {
        needed[class as usize] > most
            && extra.operands.iter().any(|operand| s.body.virtuals[operand.reg.index()].class == class)
    };
    match repeats || has_free && (is_over(Class::Int, 28) || is_over(Class::Float, 32)) {
        true => Err(Error::unsupported("inline assembly needs more registers than there are")),
        false => Ok(()),
    }
}

pub(super) fn emit(emitter: &mut Emitter, inst: &Inst) -> Result<()> {
    let body = emitter.body;
    let extra = &body.extras[inst.extra as usize];
    let plan = extra.detail.as_deref().and_then(|detail| detail.downcast_ref::<Plan>());
    let plan = plan.ok_or_else(|| Error::internal("inline assembly has lost its operands"))?;
    if emitter.frame.has_pointer && body.effects(inst).writes.contains(FP) {
        return Err(Error::unsupported("inline assembly cannot write `x29` in a function that has a frame pointer"));
    }
    let uid = format!("{}_{}", emitter.function.symbol.0, emitter.code.fragments.len());
    let exit_name = |number: usize| format!(".Lexit{uid}_{number}");
    let print = |operand: &Text, modifier: Option<char>, _: &str| {
        let reg = |index: usize| extra.operands[index].reg;
        Ok(match (*operand, modifier) {
            (Text::Memory(index), _) | (Text::Register(index), Some('a')) => format!("[x{}]", reg(index).number()),
            (Text::Register(index), _) => {
                let kind = match (reg(index).class(), modifier) {
                    (Class::Int, None | Some('x')) => Kind::X,
                    (Class::Int, Some('w')) => Kind::W,
                    (Class::Float, None) => Kind::V,
                    (Class::Float, Some(letter)) if let Some(at) = "bhsdq".find(letter) => {
                        [Kind::B, Kind::H, Kind::S, Kind::D, Kind::Q][at]
                    }
                    _ => return Err(Error::unsupported("in inline assembly: a modifier does not suit its register")),
                };
                kind.register_name(reg(index).number())
            }
            (Text::StackPointer, _) => "sp".to_owned(),
            (Text::Number(0), Some(letter @ ('w' | 'x'))) => format!("{letter}zr"),
            (Text::Number(number), Some('n')) => number.wrapping_neg().to_string(),
            (Text::Number(number), _) => number.to_string(),
            (Text::Symbol(symbol, offset), _) => {
                format!("{}{offset:+}", quoted(&entry_name(&emitter.cx.module.symbols[symbol])))
            }
            (Text::Exit(number), _) => exit_name(number),
        })
    };
    let text = inline::expand::<A64, _>(&plan.template, &plan.operands, &uid, 0, print)?;
    let jumps = emitter.function[inst.source].op.is_terminator();
    if !text.trim().is_empty() {
        let mut fragment = assembler::assemble(&text)?;
        let successors = if jumps { &body.blocks[emitter.block].successors[1..] } else { &[] };
        let exits = fragment.take_exits(successors.iter().enumerate().map(|(at, edge)| (exit_name(at), edge.to.0)));
        // The assembler has counted from the fragment's start, so that start gets the greatest alignment within it.
        let piece = &fragment.pieces[Piece::FIRST];
        if piece.bytes.len() % 4 != 0 || piece.align_log2 > 12 {
            return Err(Error::unsupported("inline assembly must be whole words, aligned to at most 4096 bytes"));
        }
        emitter.code.align_log2 = emitter.code.align_log2.max(piece.align_log2);
        while !(emitter.code.prefix.bytes.len() as u32 + emitter.offset()).is_multiple_of(1 << piece.align_log2) {
            emitter.word(NOP);
        }
        let offset = emitter.offset();
        emitter.code.bytes.extend(&piece.bytes);
        emitter.code.fragments.push(Inline { offset, fragment, exits });
    }
    if jumps {
        emitter.continue_at(0);
    }
    Ok(())
}
