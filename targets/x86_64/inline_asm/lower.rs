//! Decides where each operand of inline assembly goes, and emits what brings it there and back.

use std::sync::Arc;

use super::constraint::{Choices, Constraint, Constraints, GENERAL, VECTORS};
use super::registers::{self, Demand};
use super::{Operand, Plan};
use crate::asm::inline::Direction;
use crate::ir::{Function, InlineAsm, Op, Param, Passing, Type, Value, sort_by_key};
use crate::machine::{Address, Arg, Class, Reg, RegSet, Role};
use crate::select::{Lowering, Selector};
use crate::targets::x86_64::lower::{load, store};
use crate::targets::x86_64::table::{reg, row};
use crate::targets::x86_64::{X86, abi, avx512, features};
use crate::{Error, Result};

const MAX_OPERANDS: usize = 256;

/// What the call passes or returns for one constraint. A wide integer has several parts.
struct Item<'a> {
    constraint: &'a Constraint,
    args: &'a [Value],
    /// The type of each part of the operand's own value.
    types: Vec<Type>,
    first_result: usize,
}

/// Where a part of an output is after the assembly.
#[derive(Clone, Copy)]
enum Source {
    Register(Reg, Class),
    /// The word at this offset in an XMM register.
    Half(Reg, i32),
    Frame(Address),
    StackPointer,
}

/// Where that part goes.
#[derive(Clone, Copy)]
enum Destination {
    Result(usize),
    /// Some bytes behind a pointer.
    Memory(Value, i32),
}

struct Lowerer<'s, 'a, 'cx> {
    s: &'s mut Selector<'a, 'cx>,
    demands: Vec<Demand>,
    outputs: Vec<(Source, Destination, Type)>,
    plan: Plan,
}

fn mismatch() -> Error {
    Error::invalid("the constraints of inline assembly do not match its operands")
}

fn class_of(ty: Type) -> Class {
    X86.class_of(ty)
}

/// Where there are just as many registers as parts, the lowest part has the first: `A` is `rdx:rax`.
fn for_part(allowed: RegSet, item: &Item, part: usize) -> RegSet {
    let exact = if allowed.iter().count() == item.types.len() { allowed.iter().nth(part) } else { None };
    exact.map_or(allowed, |register| RegSet::of(&[register]))
}

/// Whether this is an `__int128` that must be in one XMM register.
fn is_joined(item: &Item, allowed: RegSet) -> bool {
    item.types == [Type::I64; 2] && !allowed.is_empty() && allowed.without(VECTORS).is_empty()
}

/// The number of parameters, from the first, that the legalizer made of one value.
fn parts(params: &[Param]) -> Option<usize> {
    Some(if let Passing::Split { pieces, .. } = params.first()?.passing { pieces.into() } else { 1 })
}

/// The types in which registers hold this many bytes.
fn types_of_size(size: u64) -> Option<Vec<Type>> {
    match size {
        1 | 2 | 4 | 8 => Some(vec![Type::int(8 * size as u32)]),
        16 => Some(vec![Type::I64; 2]),
        _ => None,
    }
}

fn items<'a>(function: &'a Function, value: Value, constraints: &'a Constraints) -> Option<Vec<Item<'a>>> {
    let call = &function.calls[function[value].op.call()?];
    let signature = &call.signature;
    let args = &function[value].args;
    let mut pointees = call.details.iter().flat_map(|details| &details.pointee_sizes);
    let mut items = Vec::new();
    let mut next_arg = 0;
    let mut next_result = 0;
    for constraint in &constraints.operands {
        let mut item = Item { constraint, args: &[], types: Vec::new(), first_result: next_result };
        let types = |params: &[Param]| Some(params.get(..parts(params)?)?.iter().map(|param| param.ty).collect());
        if constraint.direction == Direction::Output && !constraint.indirect {
            item.types = types(&signature.results[next_result..])?;
            next_result += item.types.len();
        } else if constraint.direction != Direction::Exit {
            item.types = types(&signature.params[next_arg..])?;
            item.args = &args[next_arg..][..item.types.len()];
            next_arg += item.args.len();
            if constraint.indirect {
                item.types = pointees.next().and_then(|&(_, size)| types_of_size(size)).unwrap_or_default();
            }
        }
        items.push(item);
    }
    (next_arg == signature.params.len() && next_result == signature.results.len()).then_some(items)
}

/// The value as a number or an offset from a symbol, if the choices allow that.
fn immediate(function: &Function, item: &Item, choices: &Choices) -> Option<Operand> {
    let (&[mut value], false) = (item.args, item.constraint.indirect) else { return None };
    let has_register = !choices.registers.is_empty();
    if let Some((unsigned, signed)) = function.as_const(value).zip(function.as_signed_const(value)) {
        let readings = if function[value].ty == Type::I1 { [unsigned as i64; 2] } else { [signed, unsigned as i64] };
        let number = readings.into_iter().find(|number| choices.numbers.iter().any(|range| range.contains(number)))?;
        // Few instructions take more than 32 bits, or a float's.
        return (!has_register || i32::try_from(number).is_ok() && !function[value].ty.is_float())
            .then_some(Operand::Number(number));
    }
    let mut offset = 0i64;
    loop {
        let inst = &function[value];
        match inst.op {
            Op::Symbol(symbol) => {
                // `X` takes anything as it stands. Elsewhere a register is right in position-independent code too.
                let takes_anything = choices.registers == GENERAL.with(abi::FLOATS);
                return (choices.symbol && (!has_register || takes_anything))
                    .then_some(Operand::Symbol(symbol, offset));
            }
            Op::PtrAdd | Op::Add => offset = offset.wrapping_add(function.as_signed_const(inst.args[1])?),
            Op::PtrToInt | Op::IntToPtr => {}
            _ => return None,
        }
        value = inst.args[0];
    }
}

pub(in super::super) fn lower(s: &mut Selector, call: Value, assembly: &InlineAsm) -> Result<()> {
    let function = s.function;
    if let Op::Invoke(_) = function[call].op {
        return Err(Error::unsupported("inline assembly that can unwind is not supported"));
    }
    let constraints = Constraints::parse(&assembly.constraints)?;
    if constraints.operands.len() > MAX_OPERANDS {
        return Err(Error::limit(format!("inline assembly can have at most {MAX_OPERANDS} operands")));
    }
    let items = items(function, call, &constraints).ok_or_else(mismatch)?;
    let can_place = |item: &Item, choices: &Choices| {
        !choices.registers.is_empty()
            || choices.memory
            || choices.tied.is_some()
            || choices.stack.is_some()
            || item.constraint.direction == Direction::Exit
            || immediate(function, item, choices).is_some()
    };
    let alternative = (0..constraints.alternatives())
        .find(|&number| items.iter().all(|item| can_place(item, item.constraint.choices(number))));
    let alternative = alternative
        .ok_or_else(|| Error::invalid("an operand of inline assembly is not a constant that its constraint allows"))?;
    let chosen: Vec<(&Item, &Choices)> =
        items.iter().map(|item| (item, item.constraint.choices(alternative))).collect();

    let plan = Plan { template: assembly.template.clone(), intel_syntax: assembly.intel_syntax, ..Plan::default() };
    let mut lowerer = Lowerer { s, demands: Vec::new(), outputs: Vec::new(), plan };
    let stack = lowerer.x87_operands(&chosen, constraints.popped)?;
    for (number, &(item, choices)) in chosen.iter().enumerate() {
        let operand = match (item.constraint.direction, stack[number], choices.tied) {
            (_, Some(place), _) => Operand::X87(place),
            (Direction::Exit, ..) => Operand::Exit(
                items[..number].iter().filter(|item| item.constraint.direction == Direction::Exit).count(),
            ),
            (Direction::Output, ..) => {
                lowerer.output(item, choices, chosen.iter().any(|(_, other)| other.tied == Some(number)))?
            }
            (Direction::Input, _, Some(output)) => {
                let parts = chosen
                    .get(output)
                    .filter(|(output, _)| output.constraint.direction == Direction::Output)
                    .ok_or_else(mismatch)?
                    .0
                    .types
                    .len();
                lowerer.tied_input(item, output, parts)?
            }
            _ => lowerer.input(item, choices)?,
        };
        lowerer.plan.operands.push(operand);
    }
    let exits = items.iter().filter(|item| item.constraint.direction == Direction::Exit).count();
    if exits > 0 && !function[call].op.is_terminator() {
        let (Some(&Operand::Register(register, Type::I32)), Some(Direction::Output)) =
            (lowerer.plan.operands.last(), items.last().map(|item| item.constraint.direction))
        else {
            return Err(mismatch());
        };
        lowerer.plan.numbered_exits = Some((exits, register));
    }
    // Assembly that calls or pushes often forgets to say so.
    let uses_stack = assembly.align_stack || ["call", "push"].iter().any(|word| assembly.template.contains(word));
    lowerer.finish(constraints.clobbers, function[call].op.is_terminator(), uses_stack)
}

impl Lowerer<'_, '_, '_> {
    fn slot(&mut self, ty: Type) -> Address {
        let size = u64::from(ty.bytes()).next_power_of_two().max(8);
        self.s.new_slot(size, size.ilog2().min(4) as u8)
    }

    /// Gives the place on the x87's stack of each operand that has one. The assembly pops the inputs that it clobbers or
    /// that are tied to outputs, then pushes the outputs.
    fn x87_operands(&mut self, chosen: &[(&Item, &Choices)], mut popped: u8) -> Result<Vec<Option<u8>>> {
        let mut places: Vec<Option<u8>> = vec![None; chosen.len()];
        let stacked = |choices: &Choices| if choices.registers.is_empty() { choices.stack } else { None };
        for direction in [Direction::Output, Direction::Input] {
            let mut wanted: Vec<(Option<u8>, usize)> = Vec::new();
            for (number, &(item, choices)) in
                chosen.iter().enumerate().filter(|(_, (item, _))| item.constraint.direction == direction)
            {
                let inherited =
                    choices.tied.and_then(|output| *places.get(output)?).inspect(|place| popped |= 1 << place);
                let Some(place) = inherited.map(Some).or(stacked(choices)) else { continue };
                if item.constraint.indirect || !matches!(item.types[..], [Type::F32 | Type::F64 | Type::F80]) {
                    return Err(Error::unsupported("an x87 operand of inline assembly must be a float"));
                }
                wanted.push((place, number));
            }
            sort_by_key(&mut wanted, |&(place, _)| place.unwrap_or(u8::MAX));
            for (position, (place, number)) in wanted.into_iter().enumerate() {
                if position >= 8 || place.is_some_and(|place| usize::from(place) != position) {
                    return Err(Error::invalid("the x87 operands of inline assembly must fill the stack from its top"));
                }
                places[number] = Some(position as u8);
                let (item, _) = chosen[number];
                let ty = item.types[0];
                let slot = self.slot(item.types[0]);
                if direction == Direction::Output {
                    self.plan.popped.push((slot, ty));
                    self.outputs.push((Source::Frame(slot), Destination::Result(item.first_result), ty));
                } else {
                    let value = self.s.reg(item.args[0])?;
                    store(self.s, ty, slot, value);
                    self.plan.pushed.push((slot, ty));
                    self.plan.discarded += usize::from(popped >> position & 1 == 0);
                }
            }
        }
        Ok(places)
    }

    fn demand(&mut self, reg: Reg, allowed: RegSet, role: Role) -> usize {
        self.demands.push(Demand { reg, allowed, role, tied: None });
        self.demands.len() - 1
    }

    /// The registers for an operand: of its type's own class, if it may have those.
    fn registers_for(&self, item: &Item, choices: &Choices) -> Option<(RegSet, Class)> {
        let own = class_of(*item.types.first()?);
        let is_word = item.types.len() == 1 && item.types[0].bytes() <= 8;
        let fits = |class: Class| match class {
            Class::Mask => is_word && own == Class::Int,
            _ => class == own || is_word || is_joined(item, choices.registers),
        };
        let present = if self.s.cx.features.has(features::EVEX) { abi::CLOBBERED } else { abi::ALL };
        let mut sets = [(GENERAL, Class::Int), (VECTORS, Class::Float), (avx512::MASKS, Class::Mask)]
            .map(|(set, class)| (choices.registers.within(set).within(present), class));
        sort_by_key(&mut sets, |&(_, class)| class != own);
        sets.into_iter().find(|&(set, class)| !set.is_empty() && fits(class))
    }

    /// A value of this type in a register of this class.
    fn convert(&mut self, value: Reg, ty: Type, from: Class, to: Class) -> Reg {
        if from == to {
            return value;
        }
        if [from, to].contains(&Class::Mask) {
            return self.s.emit(if to == Class::Mask { row::KMOV_TO } else { row::KMOV_FROM }, &[Arg::Reg(value)]);
        }
        let held_in = |class| if class == Class::Int { Type::I64 } else { Type::F64 };
        let slot = self.slot(ty);
        store(self.s, held_in(from), slot, value);
        load(self.s, if to == class_of(ty) { ty } else { held_in(to) }, slot)
    }

    fn memory(&mut self, pointer: Value) -> Result<Operand> {
        let address = self.s.address(pointer)?;
        let [base, index] =
            [address.base, address.index].map(|reg| reg.is_some().then(|| self.demand(reg, GENERAL, Role::Use)));
        Ok(Operand::Memory { address, base, index })
    }

    fn unplaceable() -> Error {
        Error::unsupported("an operand of inline assembly has a type that its constraint cannot hold")
    }

    fn output(&mut self, item: &Item, choices: &Choices, has_input: bool) -> Result<Operand> {
        let registers = self.registers_for(item, choices);
        let indirect = item.constraint.indirect;
        let destination = |part: usize| match indirect {
            true => Destination::Memory(item.args[0], 8 * part as i32),
            false => Destination::Result(item.first_result + part),
        };
        if indirect && choices.memory && !(has_input && registers.is_some()) {
            return self.memory(item.args[0]);
        }
        let Some((allowed, class)) = registers else {
            let (&[ty], true) = (&item.types[..], choices.memory || choices.registers.contains(reg::RSP)) else {
                return Err(Self::unplaceable());
            };
            let slot = choices.memory.then(|| self.slot(ty));
            self.outputs.push((slot.map_or(Source::StackPointer, Source::Frame), destination(0), ty));
            return Ok(slot.map_or(Operand::StackPointer(ty), Operand::in_frame));
        };
        let first = self.demands.len();
        let role = if item.constraint.early { Role::Early } else { Role::Def };
        if is_joined(item, allowed) {
            let reg = self.s.temp(class, 16);
            self.outputs.extend([0, 1].map(|part| (Source::Half(reg, 8 * part as i32), destination(part), Type::I64)));
            return Ok(Operand::Register(self.demand(reg, allowed, role), Type::F128));
        }
        for (part, &ty) in item.types.iter().enumerate() {
            let reg = self.s.temp(class, ty.bytes().next_power_of_two().max(8) as u8);
            self.demand(reg, for_part(allowed, item, part), role);
            self.outputs.push((Source::Register(reg, class), destination(part), ty));
        }
        self.plan.flags.extend(choices.flag.clone().map(|condition| (condition, first)));
        Ok(Operand::Register(first, item.types[0]))
    }

    /// One part of an input, in a register of this class.
    fn fetch(&mut self, item: &Item, part: usize, class: Class) -> Result<Reg> {
        let ty = item.types[part];
        let value = if item.constraint.indirect {
            let pointer = self.s.reg(item.args[0])?;
            load(self.s, ty, Address::of(pointer, 8 * part as i32))
        } else {
            self.s.reg(item.args[part])?
        };
        Ok(self.convert(value, ty, class_of(ty), class))
    }

    /// An input in the frame.
    fn spill(&mut self, item: &Item) -> Result<Address> {
        let slot = self.slot(if let [ty] = item.types[..] { ty } else { Type::I64.by(item.types.len() as u32) });
        for (part, &ty) in item.types.iter().enumerate() {
            let value = self.fetch(item, part, class_of(ty))?;
            store(self.s, ty, slot.plus(8 * part as i32), value);
        }
        Ok(slot)
    }

    /// An input in registers of this class, which are among the `allowed`.
    fn fetch_all(&mut self, item: &Item, allowed: RegSet, class: Class) -> Result<Vec<Reg>> {
        if is_joined(item, allowed) {
            return self.spill(item).map(|slot| vec![load(self.s, Type::F128, slot)]);
        }
        (0..item.types.len()).map(|part| self.fetch(item, part, class)).collect()
    }

    fn input(&mut self, item: &Item, choices: &Choices) -> Result<Operand> {
        if let Some(operand) = immediate(self.s.function, item, choices) {
            // Before LLVM 15, `callbr` passed the addresses of its blocks. A jump must still take the edge.
            let function = self.s.function;
            let jumps = self.s.function[self.s.current].op.is_terminator();
            let is_named =
                |block| matches!(operand, Operand::Symbol(symbol, 0) if function.blocks[block].label == Some(symbol));
            let exit = if jumps { function.successors(self.s.block).skip(1).position(is_named) } else { None };
            return Ok(exit.map_or(operand, Operand::Exit));
        }
        if item.constraint.indirect && choices.memory {
            return self.memory(item.args[0]);
        }
        if let Some((allowed, class)) = self.registers_for(item, choices) {
            let first = self.demands.len();
            for (part, reg) in self.fetch_all(item, allowed, class)?.into_iter().enumerate() {
                self.demand(reg, for_part(allowed, item, part), Role::Use);
            }
            return Ok(Operand::Register(first, item.types[0]));
        }
        match item.types[..] {
            [ty] if choices.registers.contains(reg::RSP) => Ok(Operand::StackPointer(ty)),
            [_, ..] if choices.memory => self.spill(item).map(Operand::in_frame),
            _ => Err(Self::unplaceable()),
        }
    }

    /// An input that starts in the place of an output, which has this many parts.
    fn tied_input(&mut self, item: &Item, output: usize, parts: usize) -> Result<Operand> {
        match *self.plan.operands.get(output).ok_or_else(mismatch)? {
            Operand::Register(first, _) if (1..=parts).contains(&item.types.len()) => {
                let allowed = self.demands[first].allowed;
                let class = allowed.iter().next().map_or(Class::Int, Reg::class);
                let is_misfit = |ty: Type| ty.bytes() > 8 || class == Class::Mask && abi::is_in_xmm(ty);
                if item.types.iter().any(|&ty| class != class_of(ty) && is_misfit(ty)) {
                    return Err(mismatch());
                }
                for (number, reg) in (first..).zip(self.fetch_all(item, allowed, class)?) {
                    let Some(&Demand { allowed, tied: None, .. }) = self.demands.get(number) else {
                        return Err(mismatch());
                    };
                    self.demands[number].tied = Some(self.demand(reg, allowed, Role::Use));
                }
                Ok(Operand::Register(first, item.types[0]))
            }
            operand @ Operand::Memory { address, .. } if !item.constraint.indirect => {
                for (part, &ty) in item.types.iter().enumerate() {
                    let value = self.s.reg(item.args[part])?;
                    self.store_exactly(ty, address.plus(8 * part as i32), value);
                }
                Ok(operand)
            }
            operand @ (Operand::Memory { .. } | Operand::StackPointer(_)) => Ok(operand),
            _ => Err(Self::unplaceable()),
        }
    }

    /// Stores to memory that may end where the value does.
    fn store_exactly(&mut self, ty: Type, to: Address, value: Reg) {
        if class_of(ty) == Class::Float && ty.bytes() <= 8 {
            let bits = self.convert(value, ty, Class::Float, Class::Int);
            return store(self.s, Type::int(ty.bits()), to, bits);
        }
        store(self.s, ty, to, value);
    }

    fn finish(mut self, clobbers: RegSet, is_terminator: bool, uses_stack: bool) -> Result<()> {
        let mut extra = registers::place(&self.demands, clobbers, is_terminator)?;
        extra.detail = Some(Arc::new(std::mem::take(&mut self.plan)));
        self.s.emit_with(row::ASSEMBLY, &[], extra);
        self.s.last_inst().number = uses_stack.into();
        let results = self.s.results();
        let emitted = self.s.body.insts.len();
        for (source, destination, ty) in std::mem::take(&mut self.outputs) {
            let result =
                results.iter().find(|&&(number, _)| matches!(destination, Destination::Result(own) if own == number));
            if result.is_none() && matches!(destination, Destination::Result(_)) {
                continue;
            }
            let value = match source {
                Source::Register(reg, class) => self.convert(reg, ty, class, class_of(ty)),
                Source::Half(reg, offset) => {
                    let slot = self.slot(Type::F128);
                    store(self.s, Type::F128, slot, reg);
                    load(self.s, ty, slot.plus(offset))
                }
                Source::Frame(slot) => load(self.s, ty, slot),
                Source::StackPointer => self.s.emit(row::READ_STACK_POINTER, &[]),
            };
            if let Destination::Memory(pointer, offset) = destination {
                let pointer = self.s.reg(pointer)?;
                store(self.s, ty, Address::of(pointer, offset), value);
            }
            result.into_iter().for_each(|&(_, result)| self.s.define(result, value));
        }
        if is_terminator && self.s.body.insts.len() != emitted {
            return Err(Error::unsupported("the outputs of `asm goto` must be in registers of their types' own class"));
        }
        Ok(())
    }
}
