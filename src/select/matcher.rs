//! Finds the first pattern that matches a node, and emits its right side.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Selector;
use super::pattern::{ANY, Candidate, Input, Match, NAMELESS, Pattern, Root, Shape, key, number, plain};
use crate::ir::{Op, Type, Value};
use crate::machine::{Address, Anchor, Arg, Class, OperandSpec, Place, Reg, Role, Row, Traits};
use crate::{Error, Result};

/// An input of a row, before it is made a register, an address, a number or a code.
#[derive(Clone, Copy)]
pub(super) enum Pending {
    /// If `exclusive`, nothing else will need the value on behalf of the same user.
    Value {
        value: Value,
        exclusive: bool,
    },
    Ready(Arg),
}

impl<'a> Selector<'a, '_> {
    /// Whether the instruction being selected may do this load itself.
    pub(super) fn can_fold_load(&self, load: Value) -> bool {
        let Op::Load(access) = self.function[load].op else { return false };
        let is_located = self.cx.options.locates_faults() || access.only_faults();
        (access.is_simple() || access.only_faults() || access.is_only_volatile() && self.is_last_effect(load))
            && self.facts.uses[load] == 1
            // A pattern that computes its one user again may have asked for it.
            && !self.is_needed(load)
            && self.chains_allow(load)
            && !(is_located && self.would_hide_fault(load))
            && !(access.only_faults() && self.would_delay_fault(load))
    }

    /// Whether no other effect stands between this one and the instruction being selected, a little way down.
    fn is_last_effect(&self, effect: Value) -> bool {
        const MAX_DISTANCE: usize = 8;
        let earlier = self.function.blocks[self.block].insts[..self.position].iter().rev().take(MAX_DISTANCE);
        earlier.copied().find(|&value| self.function[value].op.has_effect()) == Some(effect)
    }

    /// Whether a plain load or a division stands between a load that is meant to fault and the instruction being
    /// selected. No chain holds those back, and they would fault first, without the load's code.
    fn would_delay_fault(&self, load: Value) -> bool {
        const MAX_DISTANCE: usize = 64;
        let function = self.function;
        let start = self.facts.definitions[load].position as usize + 1;
        let end = self.facts.definitions[self.current].position as usize;
        let Some(between) = function.blocks[self.block].insts.get(start..end) else { return false };
        between.len() > MAX_DISTANCE
            || between.iter().any(|&value| function.may_fault(value) && function.trap_code(value).is_none())
    }

    /// Whether a pattern would read only a part of a load that is volatile, or must fault on any of its bytes.
    fn narrows_effect(&self, pattern: &Pattern, found: &Match) -> bool {
        found.load.is_some_and(|load| {
            let bits = self.function[load].ty.bytes() * 8;
            let rows =
                self.tables.parts.actions(pattern).iter().map(|action| &self.tables.rows[usize::from(action.row)]);
            self.function[load].op.has_effect()
                && !rows.flat_map(|row| row.operands).any(|spec| u32::from(spec.memory_bits) == bits)
        })
    }

    fn numbers_fit(&self, pattern: &Pattern, found: &Match) -> bool {
        let parts = &self.tables.parts;
        parts.actions(pattern).iter().all(|action| {
            let mut inputs = parts.inputs(action).iter().zip(self.tables.rows[usize::from(action.row)].inputs());
            match inputs.find(|(_, (_, spec))| spec.role == Role::Number) {
                Some((&Input::Number(formula), _)) => self.backend.takes(action.row, parts.compute(formula, found)),
                Some((&Input::Value { name, .. }, _)) => self.backend.takes(action.row, found.number(name.into())),
                _ => true,
            }
        })
    }

    /// Whether nothing that hangs on a load's token comes before the instruction being selected.
    fn chains_allow(&self, load: Value) -> bool {
        let definitions = &self.facts.definitions;
        definitions[load].block == self.block
            && definitions[self.current].position <= definitions[self.facts.chains.first_user(load)].position
    }

    /// Whether a fault of this load could be taken for one of the instruction being selected, if that did both.
    fn would_hide_fault(&self, load: Value) -> bool {
        let function = self.function;
        let divides = function[self.current].op.may_trap();
        function.may_fault(load)
            && function.may_fault(self.current)
            && (divides || !function.fault_alike(load, self.current))
    }

    /// Lets the last instruction stand for a load that it does, unless its own work may fault too. That gives it the
    /// load's position and code, and tells later passes if it is volatile.
    fn blame(&mut self, load: Value) {
        let has_effect = self.function[load].op.has_effect();
        if has_effect {
            self.folded_effects.insert(load);
        }
        if (has_effect || self.function.may_fault(load)) && !self.function.may_fault(self.current) {
            self.last_inst().blamed = load;
        }
    }

    /// Whether the value is a number that is worth keeping in a register through a loop.
    fn is_long_constant(&self, value: Value) -> bool {
        self.facts.flow.hoist_to[self.block].is_some()
            && self.function.as_signed_const(value).is_some_and(|k| k.unsigned_abs() >> 32 != 0)
    }

    pub(super) fn is_private(&self, value: Value) -> bool {
        self.facts.uses[value] == 1 && self.facts.definitions[value].block == self.block
    }

    /// Matches the term at `shapes[*at]`, and steps past it.
    fn matches(&self, shapes: &[Shape], at: &mut usize, value: Value, exclusive: bool, found: &mut Match) -> bool {
        let inst = &self.function[value];
        let fits = |ty: Type| ty == Type::VOID || ty == plain(inst.ty);
        let equals =
            |wanted: i64| number(self.function, value).is_some_and(|k| (k ^ wanted) as u64 & inst.ty.lane_mask() == 0);
        let is_root = *at == 0;
        *at += 1;
        let name = match shapes[*at - 1] {
            Shape::Any(name, ty) if fits(ty) => name,
            Shape::Constant(name, ty) if fits(ty) && number(self.function, value).is_some() => name,
            Shape::Same(name) => {
                found.exclusive &= !(1 << name);
                return found.values[usize::from(name)] == value;
            }
            Shape::Number(wanted) => return equals(wanted.into()),
            Shape::Computed(formula) => return equals(self.tables.parts.compute(formula, found)),
            // It is computed again for each user, which is less work than keeping what it gives.
            Shape::Row { row, .. } if inst.op == Op::Machine(row) => {
                let exclusive = exclusive && self.is_private(value);
                return inst.args.iter().all(|&arg| self.matches(shapes, at, arg, exclusive, found));
            }
            Shape::Node { key: wanted, ty, shared, name } if wanted == key(inst.op) && fits(ty) => {
                let private = is_root || self.is_private(value);
                // A node that has other users is computed again by the pattern. That is right if it is pure, but must
                // never repeat a load.
                let foldable = match inst.op {
                    _ if is_root => true,
                    Op::Load(_) => exclusive && self.can_fold_load(value),
                    Op::Patched(_) => true,
                    op => op.is_leaf() || op.is_pure() && !op.may_trap() && (private || shared),
                };
                if !is_root && matches!(inst.op, Op::Load(_)) {
                    found.load = Some(value);
                }
                if name != NAMELESS {
                    found.values[usize::from(name)] = value;
                    found.exclusive |= u16::from(exclusive) << name;
                }
                return foldable
                    && inst.args.iter().all(|&arg| self.matches(shapes, at, arg, exclusive && private, found));
            }
            _ => return false,
        };
        found.values[usize::from(name)] = value;
        found.exclusive |= u16::from(exclusive) << name;
        true
    }

    fn find(&mut self, value: Value, is_condition: bool, exclusive: bool) -> Option<(&'static Pattern, Match<'a>)> {
        let inst = &self.function[value];
        let operand = inst.args.last().map_or(Type::VOID, |&arg| plain(self.function[arg].ty));
        let root = Root { key: key(inst.op), is_condition, ty: plain(inst.ty), operand, features: self.cx.features };
        let mut found =
            Match { function: self.function, uses: &self.facts.uses, values: [value; 12], exclusive: 0, load: None };
        // A condition may be far from its user, and only what is pure can be computed again there.
        let can_recompute = !is_condition || inst.op.is_pure();
        // The candidates come with the best first, and each is right on its own, so the first that matches is taken.
        let range = self.index.find(self.tables, root);
        let operands = [0, 1].map(|at| inst.args.get(at).map_or(ANY, |&arg| key(self.function[arg].op)));
        let mut admitted = self.index.candidates[range].iter().filter(|candidate| candidate.admits(operands));
        let parts = &self.tables.parts;
        let &Candidate { pattern, .. } = admitted.find(|&&Candidate { pattern, shapes, .. }| {
            found.exclusive = 0;
            found.load = None;
            (can_recompute || matches!(shapes[0], Shape::Any(..)))
                && self.matches(shapes, &mut 0, value, exclusive, &mut found)
                && pattern.guard.is_none_or(|guard| parts.compute(guard, &found) != 0)
                && (!pattern.has_holes || self.numbers_fit(pattern, &found))
                && !self.narrows_effect(pattern, &found)
        })?;
        if self.cx.options.stats {
            self.cx.count(parts.name(pattern));
        }
        Some((pattern, found))
    }

    /// Selects `value` by a pattern, if one matches. The register is `Reg::NONE` if the pattern gives none.
    pub(super) fn apply_pattern(&mut self, value: Value) -> Result<Option<Reg>> {
        let Some((pattern, found)) = self.find(value, false, true) else { return Ok(None) };
        Ok(Some(match self.run(pattern, &found)? {
            Pending::Ready(Arg::Reg(reg)) => reg,
            Pending::Value { value, .. } => self.reg(value)?,
            Pending::Ready(_) => Reg::NONE,
        }))
    }

    /// A strict comparison must run where it is kept. Its one user may run it instead, if no effect is between them.
    fn take_kept_comparison(&mut self, keep: Value) -> Option<Value> {
        const MAX_DISTANCE: usize = 8;
        let function = self.function;
        if function[keep].op != Op::Keep || !function[function[keep].args[0]].op.is_float_compare() {
            return None;
        }
        let start = self.facts.definitions[keep].position as usize + 1;
        let between = function.blocks[self.block].insts.get(start..self.position)?;
        if between.len() > MAX_DISTANCE || between.iter().any(|&value| function[value].op.has_effect()) {
            return None;
        }
        self.folded_effects.insert(keep);
        Some(function[keep].args[0])
    }

    /// Sets the flags for an `i1`, and gives the code that holds if it is true.
    fn condition(&mut self, value: Value, exclusive: bool) -> Result<u8> {
        let exclusive = exclusive && (value == self.current || self.is_private(value));
        let value = if exclusive { self.take_kept_comparison(value).unwrap_or(value) } else { value };
        let (pattern, found) = self.find(value, true, exclusive).ok_or_else(|| self.refusal(value))?;
        if value == self.current && matches!(self.tables.parts.shapes(pattern)[0], Shape::Any(..)) {
            return Err(self.refusal(value));
        }
        match self.run(pattern, &found)? {
            Pending::Ready(Arg::Code(code)) => Ok(code),
            _ => Err(Error::internal(format!("the condition `{}` gives no code", self.tables.parts.name(pattern)))),
        }
    }

    fn run(&mut self, pattern: &Pattern, found: &Match) -> Result<Pending> {
        let mut results = [Reg::NONE; 16];
        let parts = &self.tables.parts;
        for (index, action) in parts.actions(pattern).iter().enumerate() {
            let mut inputs: SmallVec<[_; 6]> = SmallVec::new();
            for &input in parts.inputs(action) {
                inputs.push(self.pending(input, found, &results)?);
            }
            results[index] = self.emit_pending(action.row, &mut inputs)?;
            if let Some(load) = found.load {
                let last = *self.last_inst();
                if last.blamed == last.source && last.accesses_memory(self.body.row(&last)) {
                    self.blame(load);
                }
            }
        }
        self.pending(pattern.outcome, found, &results)
    }

    fn pending(&mut self, input: Input, found: &Match, results: &[Reg]) -> Result<Pending> {
        Ok(Pending::Ready(match input {
            Input::Value { name, once } => {
                let exclusive = once && found.exclusive >> name & 1 != 0;
                return Ok(Pending::Value { value: found.values[usize::from(name)], exclusive });
            }
            Input::Result(action) => Arg::Reg(results[usize::from(action)]),
            Input::Number(formula) => Arg::Number(self.tables.parts.compute(formula, found)),
            Input::Code(code) => Arg::Code(code),
            Input::At(name) => Arg::Address(self.address(found.values[usize::from(name)])?),
            Input::Pool(name) => Arg::Address(self.pooled(found.values[usize::from(name)])),
            Input::Scratch => Arg::Address(self.scratch()),
            Input::PoolOf(ty, formula) => {
                let lane = &self.tables.parts.compute(formula, found).to_le_bytes()[..ty.lane().bytes() as usize];
                Arg::Address(self.pool(&lane.repeat(ty.lanes() as usize)))
            }
        }))
    }

    /// The address of these bytes in read-only memory.
    pub fn pool(&mut self, bytes: &[u8]) -> Address {
        let index = self.pooled.get(bytes).copied().unwrap_or_else(|| {
            let bytes = Arc::<[u8]>::from(bytes);
            let index = self.body.pool.len() as u32;
            self.body.pool.push(bytes.clone());
            self.pooled.insert(bytes, index);
            index
        });
        Address::at(Anchor::Pool(index), 0)
    }

    fn pooled(&mut self, constant: Value) -> Address {
        let inst = &self.function[constant];
        let mut bytes = match inst.op {
            Op::Bytes(bytes) => self.function.bytes[bytes].to_vec(),
            Op::Const(bits) => bits.to_le_bytes().to_vec(),
            _ => Vec::new(),
        };
        if inst.ty.is_vector() && inst.ty.lane() == Type::I1 {
            // What a mask register loads is a word with a bit for each lane.
            return self.pool(&bytes.iter().rev().fold(0, |bits, &lane| bits << 1 | u64::from(lane)).to_le_bytes());
        }
        bytes.resize(inst.ty.bytes().next_power_of_two() as usize, 0);
        self.pool(&bytes)
    }

    /// Whether an operand that may be memory can take this input without a register.
    fn is_in_memory(&self, input: Pending, spec: &OperandSpec, row: &Row) -> bool {
        let Pending::Value { value, exclusive } = input else { return false };
        let inst = &self.function[value];
        let bits = u32::from(spec.memory_bits);
        match inst.op {
            _ if bits != inst.ty.bytes() * 8 => false,
            Op::Load(access) => {
                exclusive
                    && self.can_fold_load(value)
                    && (!row.is(Traits::ALIGNED) || access.align() * 8 >= bits.into())
            }
            // Zeros and ones are cheaper to make than to load.
            Op::Const(_) | Op::Bytes(_) => {
                (inst.ty.is_float() || inst.ty.is_vector()) && !matches!(number(self.function, value), Some(0 | -1))
            }
            _ => false,
        }
    }

    /// Whether a result would do better in the register of the second input, or the first is the one to fold.
    fn prefers_exchanged(&self, row: &Row, first: Pending, second: Pending) -> bool {
        let Some((_, spec)) = row.inputs().nth(1) else { return false };
        let dies = |input| match input {
            Pending::Value { value, .. } => !self.is_long_constant(value) && !self.is_needed(value),
            Pending::Ready(_) => true,
        };
        !matches!(second, Pending::Ready(Arg::Address(_)))
            && !self.is_in_memory(second, spec, row)
            && (self.is_in_memory(first, spec, row) || !dies(first) && dies(second))
    }

    pub(super) fn emit_pending(&mut self, number: u16, inputs: &mut [Pending]) -> Result<Reg> {
        let row = &self.tables.rows[usize::from(number)];
        let exchanged = row.is(Traits::COMMUTES) && self.prefers_exchanged(row, inputs[0], inputs[1]);
        if exchanged {
            inputs.swap(0, 1);
        }
        let mut args = [Arg::Number(0); 6];
        let mut condition = None;
        let mut folded = None;
        for (index, (&input, (operand, spec))) in inputs.iter().zip(row.inputs()).enumerate() {
            args[index] = match (input, spec.role) {
                (Pending::Ready(Arg::Reg(reg)), Role::Address) => Arg::Address(Address::of(reg, 0)),
                (Pending::Ready(arg), _) => arg,
                (Pending::Value { value, exclusive }, Role::Code) => {
                    condition = Some((index, value, exclusive));
                    continue;
                }
                (Pending::Value { value, .. }, Role::Number) => {
                    Arg::Number(super::pattern::number(self.function, value).ok_or_else(|| self.refusal(self.current))?)
                }
                (Pending::Value { value, .. }, Role::Address) if spec.memory_bits == 0 => {
                    Arg::Address(self.sum(value)?)
                }
                (Pending::Value { value, .. }, Role::Address) => {
                    Arg::Address(self.access(value, (spec.memory_bits / 8) as u8)?)
                }
                (Pending::Value { value, .. }, _) if !self.is_in_memory(input, spec, row) => {
                    // Making a constant in a register costs no more than copying it there.
                    let is_copied = spec.place != Place::Free || row.operands[0].place == Place::Tied(operand as u8);
                    Arg::Reg(if is_copied && spec.class == Class::Int && !self.is_long_constant(value) {
                        self.reg(value)?
                    } else {
                        self.invariant_reg(value)?
                    })
                }
                (Pending::Value { value, .. }, _) => Arg::Address(match self.function[value].args.first() {
                    Some(&address) => {
                        folded = Some(value);
                        self.address(address)?
                    }
                    None => self.pooled(value),
                }),
            };
        }
        // The flags are set last, so that nothing comes between them and their reader.
        if let Some((index, value, exclusive)) = condition {
            args[index] = Arg::Code(self.condition(value, exclusive)?);
        }
        for arg in &mut args {
            // A conditional move whose inputs were exchanged asks for the opposite.
            if let (Arg::Code(code), true) = (arg, exchanged) {
                *code = self.tables.codes[usize::from(*code)].opposite;
            }
        }
        let result = self.emit(number, &args[..inputs.len()]);
        if let Some(load) = folded {
            self.blame(load);
        }
        Ok(result)
    }
}
