//! Control flow and calls. Frames are on the heap, so the program's depth is not the host's.

use smallvec::SmallVec;

use super::Machine;
use super::memory::UNKNOWN;
use crate::ir::eval::{self, Bits, to_word};
use crate::ir::{Arena, Block, Call, Callee, Function, Inst, Module, Op, Passing, SlotId, Tail, Type, Value};
use crate::{Error, Result};

/// The most values that all frames together may hold.
const MAX_LIVE_VALUES: usize = 10_000_000;

struct Frame<'a> {
    function: &'a Function,
    block: Block,
    /// The place in the block of the next instruction.
    next: usize,
    values: Arena<Value, Bits>,
    slots: Arena<SlotId, u64>,
    /// The objects that end with the frame, oldest first.
    objects: Vec<u64>,
    /// What the last call gave.
    results: Vec<Bits>,
}

enum Flow<'a> {
    Next,
    Edge(usize),
    Enter(&'a Function, Vec<Bits>, Tail),
    Return(Vec<Bits>),
}

pub(super) fn call(
    machine: &mut Machine,
    module: &Module,
    function: &Function,
    args: Vec<Bits>,
    step_limit: u64,
) -> Result<Vec<Bits>> {
    let mut frame = Frame::enter(machine, function, args)?;
    let mut callers: Vec<Frame> = Vec::new();
    let mut live_values = 0;
    for _ in 0..step_limit {
        let function = frame.function;
        let value = function.blocks[frame.block].insts[frame.next];
        let place = |error: Error| error.at(function[value].origin).within(module, function);
        frame.next += 1;
        match frame.step(machine, module, value).map_err(place)? {
            Flow::Next => {}
            Flow::Edge(edge) => frame.follow(machine, edge),
            Flow::Enter(callee, args, tail) => {
                let mut caller = std::mem::replace(&mut frame, Frame::enter(machine, callee, args).map_err(place)?);
                if tail == Tail::Must {
                    caller.free_from(machine, 0)?;
                    continue;
                }
                live_values += caller.values.len();
                if live_values > MAX_LIVE_VALUES {
                    return Err(place(Error::limit(format!("the frames hold over {MAX_LIVE_VALUES} values"))));
                }
                callers.push(caller);
            }
            Flow::Return(results) => {
                frame.free_from(machine, 0)?;
                let Some(caller) = callers.pop() else { return Ok(results) };
                live_values -= caller.values.len();
                frame = Frame { results, ..caller };
                if frame.next == frame.function.blocks[frame.block].insts.len() {
                    frame.follow(machine, 0);
                }
            }
        }
    }
    Err(Error::limit(format!("still running after {step_limit} steps")).within(module, frame.function))
}

/// Out of range, any result of a conversion is right. One lane like that must not spoil the others.
fn made_total(op: Op) -> Op {
    match op {
        Op::FpToSi => Op::FpToSiSat,
        Op::FpToUi => Op::FpToUiSat,
        _ => op,
    }
}

impl<'a> Frame<'a> {
    fn enter(machine: &mut Machine, function: &'a Function, args: Vec<Bits>) -> Result<Frame<'a>> {
        let params = &function.signature.params;
        if args.len() < params.len() || params.iter().zip(&args).any(|(param, arg)| eval::size(param.ty) != arg.len()) {
            return Err(Error::invalid("the arguments do not fit the callee"));
        }
        let slots = function.slots.items.iter().map(|slot| machine.memory.allocate(slot.size, slot.align_log2));
        let slots: Arena<SlotId, u64> = slots.collect::<Result<_>>()?;
        let mut objects = slots.items.clone();
        let mut values = Arena::filled(function.insts.len(), Bits::new());
        for ((&value, param), mut arg) in function.blocks[Function::ENTRY].params.iter().zip(params).zip(args) {
            if let Passing::ByVal { size, align_log2 } = param.passing {
                let copy = machine.memory.allocate(size.into(), align_log2.max(3))?;
                machine.memory.copy(copy, to_word(&arg), size.into())?;
                objects.push(copy);
                arg = eval::from_word(Type::PTR, copy);
            }
            values[value] = arg;
        }
        Ok(Frame { function, block: Function::ENTRY, next: 0, values, slots, objects, results: Vec::new() })
    }

    fn free_from(&mut self, machine: &mut Machine, first: usize) -> Result<()> {
        let first = first.min(self.objects.len());
        self.objects.drain(first..).try_for_each(|object| machine.memory.free(object).map(drop))
    }

    fn get(&self, machine: &Machine, value: Value) -> Bits {
        let Inst { op, ty, .. } = self.function[value];
        match op {
            Op::Undef | Op::Runtime(_) => eval::from_word(ty, 0),
            Op::Symbol(symbol) => eval::from_word(ty, machine.addresses[symbol]),
            Op::Slot(slot) => eval::from_word(ty, self.slots[slot]),
            _ => eval::constant(self.function, value).unwrap_or_else(|| self.values[value].clone()),
        }
    }

    fn follow(&mut self, machine: &Machine, edge: usize) {
        let edge = &self.function.blocks[self.block].edges[edge];
        let args: Vec<Bits> = edge.args.iter().map(|&arg| self.get(machine, arg)).collect();
        for (&param, arg) in self.function.blocks[edge.to].params.iter().zip(args) {
            self.values[param] = arg;
        }
        self.block = edge.to;
        self.next = 0;
    }

    fn step(&mut self, machine: &mut Machine, module: &'a Module, value: Value) -> Result<Flow<'a>> {
        let function = self.function;
        let Inst { op, ty, args: operands, .. } = &function[value];
        let op = *op;
        let ty = *ty;
        let bits: SmallVec<[Bits; 3]> = operands.iter().map(|&arg| self.get(machine, arg)).collect();
        let args: SmallVec<[_; 3]> =
            operands.iter().zip(&bits).map(|(&arg, bits)| (function[arg].ty, &**bits)).collect();
        let word = bits.first().map_or(0, |bits| to_word(bits));
        let case = |cases| function.cases[cases].iter().find(|case| case.value == word).map(|case| case.edge as usize);
        let unsupported = || Error::unsupported(format!("the interpreter has no {op:?}"));
        self.values[value] = match op {
            Op::Jump => return Ok(Flow::Edge(0)),
            Op::Branch => return Ok(Flow::Edge(usize::from(word == 0))),
            Op::Switch(cases) => return Ok(Flow::Edge(case(cases).unwrap_or(0))),
            Op::JumpTable(cases) => {
                let case = usize::try_from(word).ok().and_then(|index| function.cases[cases].get(index));
                let case = case.ok_or_else(|| Error::invalid(format!("the jump table has no entry {word}")))?;
                return Ok(Flow::Edge(case.edge as usize));
            }
            Op::IndirectJump => {
                let is_wanted = |to: Block| function.blocks[to].label.is_some_and(|it| machine.addresses[it] == word);
                let edge = function.successors(self.block).position(is_wanted);
                return edge.map(Flow::Edge).ok_or_else(|| Error::invalid("an indirect jump goes to no listed block"));
            }
            Op::Return => return Ok(Flow::Return(bits.to_vec())),
            Op::Unreachable => return Err(Error::invalid("`unreachable` was reached")),
            Op::Call(call) | Op::Invoke(call) => {
                return self.call(machine, module, value, &function.calls[call], &args);
            }
            Op::Result(index) => {
                let result = self.results.get(usize::from(index)).filter(|bits| bits.len() == eval::size(ty));
                result.cloned().ok_or_else(|| Error::invalid("the callee gave no such result"))?
            }
            Op::Opaque | Op::Keep => bits[0].clone(),
            Op::TlsAddress(symbol) => eval::from_word(ty, machine.addresses[symbol]),
            Op::Fence { .. } => Bits::new(),
            Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => {
                machine.memory.bytes_mut(self.slots[slot], function.slots[slot].size)?.fill(UNKNOWN);
                Bits::new()
            }
            Op::Alloca { align_log2 } => {
                let address = machine.memory.allocate(word, align_log2.max(4))?;
                self.objects.push(address);
                eval::from_word(ty, address)
            }
            Op::StackSave => eval::from_word(ty, self.objects.len() as u64),
            Op::StackRestore => self.free_from(machine, word as usize).map(|()| Bits::new())?,
            Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) => machine.access(op, ty, &args)?,
            _ if op.access().is_some() => machine.access(op, ty, &args)?,
            _ if op.is_pure() && !matches!(op, Op::Machine(_)) => {
                eval::value(made_total(op), ty, &args, eval::shuffle_mask(function, op), machine.big_endian)
                    .ok_or_else(unsupported)?
            }
            _ => return Err(unsupported()),
        };
        Ok(Flow::Next)
    }

    fn call(
        &mut self,
        machine: &mut Machine,
        module: &'a Module,
        site: Value,
        call: &Call,
        operands: &[(Type, &[u8])],
    ) -> Result<Flow<'a>> {
        let site = &self.function[site];
        let args = &operands[..call.signature.params.len()];
        let next = if site.op.is_terminator() { Flow::Edge(0) } else { Flow::Next };
        // There are no flags here, and only one rounding mode.
        if let Some(op) = call.constrained().and_then(|kind| kind.op(call)) {
            self.results = Vec::from_iter(eval::value(made_total(op), call.signature.results[0].ty, args, &[], false));
            return Ok(next);
        }
        let name = match (&call.callee, site.args.last().map(|&callee| self.function[callee].op)) {
            (Callee::Asm(_), _) => return Err(Error::unsupported("the interpreter has no inline assembly")),
            (Callee::Intrinsic(intrinsic, name), _) => {
                self.results = super::library::intrinsic(*intrinsic, name, args, &call.signature.results)?;
                return Ok(next);
            }
            (Callee::Pointer, Some(Op::Runtime(name))) => self.function.names[name].to_string(),
            (Callee::Pointer, _) => {
                let address = operands.last().map_or(0, |(_, bits)| to_word(bits));
                let symbol = machine.symbol_at.get(&address);
                let symbol = symbol.ok_or_else(|| Error::unsupported(format!("no function is at {address:#x}")))?;
                if let Some(&body) = machine.bodies.get(symbol) {
                    let args = args.iter().map(|(_, bits)| Bits::from_slice(bits)).collect();
                    return Ok(Flow::Enter(&module.functions[body], args, call.tail));
                }
                module.symbols[*symbol].display_name().into_owned()
            }
        };
        self.results = machine.library(&name, args, &call.signature.results)?;
        Ok(next)
    }
}
