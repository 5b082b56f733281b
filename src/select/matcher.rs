//! Finds the first pattern that matches a node, and emits its right side.

use std::slice::Iter;
use std::sync::Arc;

use super::Selector;
use super::pattern::{Input, Match, NAMELESS, Pattern, Root, Shape, key, number, plain};
use crate::ir::{Op, Type, Value};
use crate::machine::{Address, Anchor, Class, Inst, OperandSpec, Place, Reg, Role, Row, Traits};
use crate::{Error, Result};

/// An input of a row, before it has its place in the instruction.
#[derive(Clone, Copy)]
pub(super) enum Pending {
    /// If `exclusive`, nothing else will need the value on behalf of the same user.
    Value {
        value: Value,
        exclusive: bool,
    },
    Reg(Reg),
    Code(u8),
    /// An instruction has one number and one address, so these two are in it already.
    Number,
    Address,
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
        self.before_loop.is_some() && self.function.as_signed_const(value).is_some_and(|k| k.unsigned_abs() >> 32 != 0)
    }

    pub(super) fn is_private(&self, value: Value) -> bool {
        self.facts.uses[value] == 1 && self.facts.definitions[value].block == self.block
    }

    /// Matches the next term of a left side, and steps past it. Most terms have no operands, and take no call.
    #[inline(always)]
    fn matches(&self, shapes: &mut Iter<Shape>, value: Value, exclusive: bool, found: &mut Match) -> bool {
        let Some(shape) = shapes.next() else { return false };
        let fits = |ty: Type| ty == Type::VOID || ty == plain(self.function[value].ty);
        match *shape {
            Shape::Any(name, ty) => fits(ty) && found.bind(name, value, exclusive),
            Shape::Constant(name, ty) => {
                fits(ty) && number(self.function, value).is_some() && found.bind(name, value, exclusive)
            }
            _ => self.matches_other(shape, shapes, value, exclusive, found),
        }
    }

    fn matches_other(
        &self,
        shape: &Shape,
        shapes: &mut Iter<Shape>,
        value: Value,
        exclusive: bool,
        found: &mut Match,
    ) -> bool {
        let inst = &self.function[value];
        let equals =
            |wanted: i64| number(self.function, value).is_some_and(|k| (k ^ wanted) as u64 & inst.ty.lane_mask() == 0);
        match *shape {
            Shape::Same(name) => {
                found.exclusive &= !(1 << name);
                return found.values[usize::from(name)] == value;
            }
            Shape::Number(wanted) => return equals(wanted.into()),
            Shape::Computed(formula) => return equals(self.tables.parts.compute(formula, found)),
            // It is computed again for each user, which is less work than keeping what it gives.
            Shape::Row { row, .. } if inst.op == Op::Machine(row) => {}
            Shape::Node { key: wanted, ty, shared, name }
                if wanted == key(inst.op) && (ty == Type::VOID || ty == plain(inst.ty)) =>
            {
                // A node that has other users is computed again by the pattern. That is right if it is pure, but must
                // never repeat a load.
                let foldable = match inst.op {
                    Op::Load(_) => {
                        found.load = Some(value);
                        exclusive && self.can_fold_load(value)
                    }
                    Op::Patched(_) => true,
                    op => op.is_leaf() || (shared || self.is_private(value)) && op.is_pure() && !op.may_trap(),
                };
                if !(foldable && found.bind(name, value, exclusive)) {
                    return false;
                }
            }
            _ => return false,
        }
        let exclusive = exclusive && self.is_private(value);
        inst.args.iter().all(|&arg| self.matches(shapes, arg, exclusive, found))
    }

    fn no_match(&self) -> Match<'a> {
        Match { function: self.function, uses: &self.facts.uses, values: [self.current; 12], exclusive: 0, load: None }
    }

    fn find(
        &mut self,
        value: Value,
        is_condition: bool,
        exclusive: bool,
        found: &mut Match,
    ) -> Option<&'static Pattern> {
        let inst = &self.function[value];
        let args = &inst.args[..];
        // A condition may be far from its user, and only what is pure can be computed again there.
        let can_recompute = !is_condition || inst.op.is_pure();
        let range = self.index.find(self.tables, self.cx.features, Root::of(self.function, inst, is_condition));
        let parts = &self.tables.parts;
        let all = self.tables.of_kind(is_condition);
        // The candidates come with the best first, and each is right on its own, so the first that matches is taken.
        let mut candidates = self.index.candidates[range].iter().map(|candidate| &all[usize::from(candidate.number)]);
        let pattern = candidates.find(|pattern| {
            let shapes = parts.shapes(pattern);
            found.exclusive = 0;
            found.load = None;
            let mut rest = shapes[1..].iter();
            let is_alike = match shapes[0] {
                // The index has seen to its key and type.
                Shape::Node { name, .. } => {
                    can_recompute
                        && found.bind(name, value, exclusive)
                        && args.iter().all(|&arg| self.matches(&mut rest, arg, exclusive, found))
                }
                root => {
                    (can_recompute || matches!(root, Shape::Any(..)))
                        && self.matches(&mut shapes.iter(), value, exclusive, found)
                }
            };
            is_alike
                && pattern.guard.is_none_or(|guard| parts.compute(guard, found) != 0)
                && (!pattern.has_holes || self.numbers_fit(pattern, found))
                && !self.narrows_effect(pattern, found)
        })?;
        if self.cx.options.stats {
            self.cx.count(parts.name(pattern));
        }
        Some(pattern)
    }

    /// Selects `value` by a pattern, if one matches. The register is `Reg::NONE` if the pattern gives none.
    pub(super) fn apply_pattern(&mut self, value: Value) -> Result<Option<Reg>> {
        let mut found = self.no_match();
        let Some(pattern) = self.find(value, false, true, &mut found) else { return Ok(None) };
        Ok(Some(match self.run(pattern, &found)? {
            Pending::Reg(reg) => reg,
            Pending::Value { value, .. } => self.reg(value)?,
            _ => Reg::NONE,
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
        let mut found = self.no_match();
        let pattern = self.find(value, true, exclusive, &mut found).ok_or_else(|| self.refusal(value))?;
        if value == self.current && matches!(self.tables.parts.shapes(pattern)[0], Shape::Any(..)) {
            return Err(self.refusal(value));
        }
        match self.run(pattern, &found)? {
            Pending::Code(code) => Ok(code),
            _ => Err(Error::internal(format!("the condition `{}` gives no code", self.tables.parts.name(pattern)))),
        }
    }

    fn run(&mut self, pattern: &Pattern, found: &Match) -> Result<Pending> {
        let mut results = [Reg::NONE; 16];
        let parts = &self.tables.parts;
        for (index, action) in parts.actions(pattern).iter().enumerate() {
            let mut inst = Inst::new(action.row, self.current);
            let mut room = [Pending::Number; 6];
            let inputs = &mut room[..parts.inputs(action).len()];
            for (pending, input) in inputs.iter_mut().zip(parts.inputs(action)) {
                *pending = match *input {
                    Input::Number(formula) => {
                        inst.number = parts.compute(formula, found);
                        Pending::Number
                    }
                    _ if let Some(pending) = found.operand(input, &results) => pending,
                    _ => {
                        inst.address = self.memory(input, found)?;
                        Pending::Address
                    }
                };
            }
            results[index] = self.emit_pending(&mut inst, inputs)?;
            if let Some(load) = found.load {
                let last = *self.last_inst();
                if last.blamed == last.source && last.accesses_memory(self.body.row(&last)) {
                    self.blame(load);
                }
            }
        }
        Ok(found.operand(&pattern.outcome, &results).expect("a pattern ends in a register or a code"))
    }

    fn memory(&mut self, input: &Input, found: &Match) -> Result<Address> {
        Ok(match *input {
            Input::At(name) => self.address(found.values[usize::from(name)])?,
            Input::Pool(name) => self.pooled(found.values[usize::from(name)]),
            Input::PoolOf(ty, formula) => {
                let lane = &self.tables.parts.compute(formula, found).to_le_bytes()[..ty.lane().bytes() as usize];
                self.pool(&lane.repeat(ty.lanes() as usize))
            }
            _ => self.scratch(),
        })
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
    #[inline]
    fn is_in_memory(&self, input: Pending, spec: &OperandSpec, row: &Row) -> bool {
        let (Pending::Value { value, exclusive }, 1..) = (input, spec.memory_bits) else { return false };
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
            _ => true,
        };
        !matches!(second, Pending::Address)
            && !self.is_in_memory(second, spec, row)
            && (self.is_in_memory(first, spec, row) || !dies(first) && dies(second))
    }

    /// Completes an instruction with its inputs and new registers for its results, emits it, and gives the first of those.
    pub(super) fn emit_pending(&mut self, inst: &mut Inst, inputs: &mut [Pending]) -> Result<Reg> {
        let row = &self.tables.rows[usize::from(inst.row)];
        let exchanged = row.is(Traits::COMMUTES) && self.prefers_exchanged(row, inputs[0], inputs[1]);
        if exchanged {
            inputs.swap(0, 1);
        }
        let mut condition = None;
        let mut folded = None;
        for (&input, (operand, spec)) in inputs.iter().zip(row.inputs()) {
            let value = match input {
                Pending::Value { value, exclusive } if spec.role == Role::Code => {
                    condition = Some((value, exclusive));
                    continue;
                }
                Pending::Value { value, .. } => value,
                ready => {
                    match ready {
                        Pending::Reg(reg) if spec.role == Role::Address => inst.address = Address::of(reg, 0),
                        Pending::Reg(reg) => inst.regs[operand] = reg,
                        Pending::Code(code) => inst.code = code,
                        _ => {}
                    }
                    continue;
                }
            };
            match spec.role {
                Role::Number => inst.number = number(self.function, value).ok_or_else(|| self.refusal(self.current))?,
                Role::Address if spec.memory_bits == 0 => inst.address = self.sum(value)?,
                Role::Address => inst.address = self.access(value, (spec.memory_bits / 8) as u8)?,
                _ if self.is_in_memory(input, spec, row) => {
                    inst.address = match self.function[value].args.first() {
                        Some(&address) => {
                            folded = Some(value);
                            self.address(address)?
                        }
                        None => self.pooled(value),
                    }
                }
                _ if self.has_own_reg(value) => inst.regs[operand] = self.own_reg(value),
                _ => {
                    // Making a constant in a register costs no more than copying it there.
                    let is_copied = spec.place != Place::Free || row.operands[0].place == Place::Tied(operand as u8);
                    let is_made_here = is_copied && spec.class == Class::Int && !self.is_long_constant(value);
                    inst.regs[operand] = if is_made_here { self.reg(value)? } else { self.invariant_reg(value)? };
                }
            }
        }
        // The flags are set last, so that nothing comes between them and their reader.
        if let Some((value, exclusive)) = condition {
            inst.code = self.condition(value, exclusive)?;
        }
        // A conditional move whose inputs were exchanged asks for the opposite.
        if exchanged && row.operands.iter().any(|spec| spec.role == Role::Code) {
            inst.code = self.tables.codes[usize::from(inst.code)].opposite;
        }
        let result = self.push(inst, row);
        if let Some(load) = folded {
            self.blame(load);
        }
        Ok(result)
    }
}

impl Match<'_> {
    /// It always succeeds.
    #[inline]
    fn bind(&mut self, name: u8, value: Value, exclusive: bool) -> bool {
        if name != NAMELESS {
            self.values[usize::from(name)] = value;
            self.exclusive |= u16::from(exclusive) << name;
        }
        true
    }

    /// An input that is no number and no memory.
    #[inline]
    fn operand(&self, input: &Input, results: &[Reg]) -> Option<Pending> {
        match *input {
            Input::Value { name, once } => {
                let exclusive = once && self.exclusive >> name & 1 != 0;
                Some(Pending::Value { value: self.values[usize::from(name)], exclusive })
            }
            Input::Result(action) => Some(Pending::Reg(results[usize::from(action)])),
            Input::Code(code) => Some(Pending::Code(code)),
            _ => None,
        }
    }
}
