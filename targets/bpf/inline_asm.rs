//! Inline assembly: from constraints to the allocator's operands, and from the template to text once they are known.
//!
//! A narrow input is not extended. Programs rely on that to test a whole register, by passing it cast to `short`.

use std::sync::Arc;

use object::Endianness;

use super::assembler::{Piece, Syntax, operand_name, register_number};
use super::calls::temporary;
use super::insn::FP;
use super::table::row;
use crate::asm::inline::{self, Constraint, Direction};
use crate::ir::{InlineAsm, Op, SymbolId, Value};
use crate::machine::{Class, Extra, Operand, Place, Reg, RegSet, Role};
use crate::select::Selector;
use crate::{Error, Result};

/// What `$N` stands for.
enum Text {
    /// The extra operand of this number, and its letter: `r`, or `w` for its low half.
    Register(usize, char),
    /// Memory at the address in an extra operand.
    Memory(usize),
    Number(i64),
    Symbol(SymbolId, i64),
    Label(usize),
}

/// What the emitter needs besides the registers.
pub(super) struct Template {
    assembly: Arc<InlineAsm>,
    /// The bytes at the start of the template whose work the allocator does.
    skipped: usize,
    operands: Vec<Text>,
    /// For assembly that jumps but ends no block, how many labels it has. Its last output tells which it took.
    numbered_exits: usize,
    order: Endianness,
}

/// What inline assembly calls label number `index` of piece number `piece`.
pub(super) fn label_name(piece: u32, index: usize) -> String {
    format!(".Lasm{piece}_{index}")
}

fn bad(constraint: &str) -> Error {
    Error::unsupported(format!("in inline assembly: the constraint `{constraint}` cannot be met"))
}

/// The register that `{r3}` names.
fn named(code: &str) -> Option<Reg> {
    let number = register_number(code.strip_prefix('{')?.strip_suffix('}')?).filter(|&number| number != FP)?;
    Some(Reg::physical(Class::Int, number))
}

/// The letter and the place of a constraint that allows a register.
fn register(code: &str) -> Option<(char, Place)> {
    let letter = if code.contains('w') { 'w' } else { 'r' };
    match code.starts_with('{') {
        true => named(code).map(|fixed| (letter, Place::Fixed(fixed))),
        false => code.contains(['r', 'w', 'g', 'X']).then_some((letter, Place::Free)),
    }
}

fn immediate(s: &Selector, value: Value) -> Option<Text> {
    let inst = &s.function[value];
    match (inst.op, &inst.args[..]) {
        (Op::Const(bits), _) => {
            Some(Text::Number(if inst.ty.bits() == 1 { bits as i64 } else { inst.ty.signed(bits) }))
        }
        (Op::Symbol(symbol), _) => Some(Text::Symbol(symbol, 0)),
        (Op::PtrAdd, &[base, offset]) => match s.function[base].op {
            Op::Symbol(symbol) => Some(Text::Symbol(symbol, s.function.as_signed_const(offset)?)),
            _ => None,
        },
        _ => None,
    }
}

/// The moves of register inputs into clobbered registers that a template opens with, as that of a tail call does, and
/// the length of their text. Such an input may as well be there from the start.
fn opening_moves(template: &str, constraints: &[Constraint], clobbers: RegSet) -> (Vec<(usize, Reg)>, usize) {
    let mut moves: Vec<(usize, Reg)> = Vec::new();
    let mut length = 0;
    for line in template.split_inclusive('\n') {
        let parsed = line.split_once('=').and_then(|(to, from)| {
            let input: usize = from.trim().strip_prefix('$')?.parse().ok()?;
            Some((input, Reg::physical(Class::Int, to.trim().strip_prefix('r')?.parse().ok().filter(|&n| n < FP)?)))
        });
        let Some((input, to)) = parsed else { break };
        let rest = &template[length + line.len()..];
        let is_read_again = [format!("${input}"), format!("${{{input}")].iter().any(|name| rest.contains(name));
        let is_plain = constraints.get(input).is_some_and(|constraint| constraint.text == "r");
        if !is_plain || is_read_again || !clobbers.contains(to) || moves.iter().any(|&(_, other)| other == to) {
            break;
        }
        moves.push((input, to));
        length += line.len();
    }
    (moves, length)
}

pub(super) fn lower(s: &mut Selector, value: Value, assembly: &Arc<InlineAsm>) -> Result<()> {
    let function = s.function;
    let (clobbers, constraints): (Vec<_>, Vec<_>) =
        inline::constraints(&assembly.constraints).partition(|constraint| constraint.direction == Direction::Clobber);
    let mut extra = Extra::default();
    clobbers.iter().filter_map(|clobber| named(clobber.codes)).for_each(|reg| extra.clobbers.insert(reg));
    let is_crowded = !extra.clobbers.is_empty() || constraints.iter().any(|constraint| constraint.early);
    let (moves, skipped) = opening_moves(&assembly.template, &constraints, extra.clobbers);
    let mut args = function[value].args.iter().copied();
    let results = s.results();
    let mut operands = Vec::new();
    let mut outputs = 0;
    let mut labels = 0;
    for (number, &Constraint { text: constraint, direction, early, indirect, codes: code }) in
        constraints.iter().enumerate()
    {
        let is_tied = || constraints.iter().any(|input| input.text.parse() == Ok(number));
        let index = extra.operands.len();
        let mut next_arg = || args.next().ok_or_else(|| bad(constraint));
        // An input that is read late shares its register with no output and no clobber.
        let input = |reg, place| Operand {
            reg,
            role: if is_crowded && place == Place::Free { Role::Late } else { Role::Use },
            place,
        };
        let (text, operand) = if direction == Direction::Exit {
            labels += 1;
            (Text::Label(labels - 1), None)
        } else if indirect {
            (Text::Memory(index), Some(input(s.reg(next_arg()?)?, Place::Free)))
        } else if direction == Direction::Output {
            let (letter, place) = register(code).ok_or_else(|| bad(constraint))?;
            let result = results.iter().find(|&&(result, _)| result == outputs);
            let reg = result.map(|&(_, result)| s.own_reg(result)).unwrap_or_else(|| temporary(s));
            outputs += 1;
            let role = if early && !is_tied() { Role::Early } else { Role::Def };
            (Text::Register(index, letter), Some(Operand { reg, role, place }))
        } else if let Ok(output) = code.parse::<usize>() {
            let (Some(&Text::Register(tied, letter)), arg) = (operands.get(output), next_arg()?) else {
                return Err(bad(constraint));
            };
            let place = match extra.operands[tied] {
                Operand { role: Role::Def, place: Place::Free, .. } => {
                    extra.operands[tied].place = Place::Tied(index as u8);
                    Place::Free
                }
                Operand { role: Role::Def, place: fixed @ Place::Fixed(_), .. } => fixed,
                _ => return Err(bad(constraint)),
            };
            (Text::Register(index, letter), Some(Operand { reg: s.reg(arg)?, role: Role::Use, place }))
        } else {
            let arg = next_arg()?;
            let fits = |text: &Text| {
                register(code).is_none() || matches!(text, Text::Number(number) if i32::try_from(*number).is_ok())
            };
            match immediate(s, arg).filter(|text| code.contains(['i', 'n', 's', 'g', 'X']) && fits(text)) {
                Some(text) => (text, None),
                None => {
                    let (letter, place) = register(code).ok_or_else(|| bad(constraint))?;
                    let place =
                        moves.iter().find(|&&(input, _)| input == number).map_or(place, |&(_, to)| Place::Fixed(to));
                    (Text::Register(index, letter), Some(input(s.reg(arg)?, place)))
                }
            }
        };
        operands.push(text);
        extra.operands.extend(operand);
    }
    // A value wider than a register has been split by now, and so is one too many.
    let result_count = function[value].op.call().map_or(0, |call| function.calls[call].signature.results.len());
    if result_count > outputs || args.next().is_some() {
        return Err(Error::invalid("the constraints of inline assembly do not match its operands"));
    }
    check_room(&extra)?;
    let numbered_exits = if function[value].op.is_terminator() { 0 } else { labels };
    if numbered_exits > 0 && constraints.last().is_none_or(|last| last.text != "=r") {
        return Err(bad("!i"));
    }
    let order = if s.cx.target.big_endian() { Endianness::Big } else { Endianness::Little };
    extra.detail = Some(Arc::new(Template { assembly: assembly.clone(), skipped, operands, numbered_exits, order }));
    s.emit_with(row::ASSEMBLY, &[], extra);
    Ok(())
}

/// The allocator cannot say why it fails, so operands that cannot all have a register are refused here.
fn check_room(extra: &Extra) -> Result<()> {
    let count = |roles: &[Role]| extra.operands.iter().filter(|operand| roles.contains(&operand.role)).count();
    let fixed = |is_result: bool| {
        let operands = extra.operands.iter().filter(move |operand| operand.role.is_result() == is_result);
        operands.filter_map(|operand| if let Place::Fixed(reg) = operand.place { Some(reg) } else { None })
    };
    let repeats =
        |is_result| fixed(is_result).enumerate().any(|(at, reg)| fixed(is_result).take(at).any(|other| other == reg));
    let clobbers = extra.clobbers.iter().filter(|&reg| fixed(true).all(|other| other != reg)).count();
    let most =
        count(&[Role::Use, Role::Late, Role::Early]).max(count(&[Role::Late, Role::Early, Role::Def]) + clobbers);
    match most <= usize::from(FP) && !repeats(true) && !repeats(false) {
        true => Ok(()),
        false => Err(Error::unsupported("inline assembly needs more registers than BPF has")),
    }
}

impl Template {
    /// The assembly as piece number `piece` of its function, with the registers that `extra` now has.
    pub fn fill(&self, extra: &Extra, piece: u32) -> Result<Piece> {
        let mut symbols = Vec::new();
        let print = |operand: &Text, modifier, rest: &str| {
            let text = match *operand {
                Text::Register(index, letter) => format!("{letter}{}", extra.operands[index].reg.number()),
                Text::Memory(index) => format!("(r{} + 0)", extra.operands[index].reg.number()),
                Text::Number(number) if modifier == Some('n') => number.wrapping_neg().to_string(),
                Text::Number(number) => number.to_string(),
                Text::Symbol(symbol, offset) => {
                    symbols.push(symbol);
                    format!("{}{offset:+}", operand_name(symbols.len() - 1))
                }
                Text::Label(index) => label_name(piece, index),
            };
            // In `$0ll` the letters make the load wide, and are no suffix of a number.
            Ok(if rest.starts_with("ll") { text + " " } else { text })
        };
        let mut text = inline::expand::<Syntax, _>(
            &self.assembly.template[self.skipped..],
            &self.operands,
            &piece.to_string(),
            0,
            print,
        )?;
        if let (1.., Some(taken)) = (self.numbered_exits, extra.operands.last()) {
            let register = taken.reg.number();
            let end = label_name(piece, self.numbered_exits);
            text += &format!("\nr{register} = 0");
            for exit in 0..self.numbered_exits {
                text += &format!("\ngoto {end}\n{}: r{register} = {}", label_name(piece, exit), exit + 1);
            }
            text += &format!("\n{end}:");
        }
        Piece::new(text, symbols, self.order)
    }
}
