//! Finds the object that each reference points into.
//!
//! Arguments, loads and call results point at the start of an object: they are *bases*. Arithmetic keeps its operand's
//! base. That leaves the *merges*: block parameters, selects and lane operations. A merge of bases is a base. A merge
//! whose inputs all have one base has that base. Any other gets a *twin*: the same merge of its inputs' bases.
//!
//! ```text
//! s = select c, a + 8, b + i      gains      s.base = select c, a, b
//! ```
//!
//! Both questions, the offset and the base, are solved optimistically for the whole function at once, so a cursor that
//! goes round a loop keeps the base that it started with. Every base dominates the values that it is the base of.

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::is_reference;
use crate::ir::{Arena, Block, Cfg, Function, Op, Value};

/// A twin that is needless only once a later one has gone takes another sweep. Keeping it is merely wasteful.
const MAX_SWEEPS: usize = 4;

/// What all the inputs seen so far agree on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Agreed<T> {
    Nothing,
    On(T),
    Conflict,
}

impl<T: Copy + Eq> Agreed<T> {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Agreed::Nothing, known) | (known, Agreed::Nothing) => known,
            _ if self == other => self,
            _ => Agreed::Conflict,
        }
    }
}

type Values = SmallVec<[Value; 2]>;

/// How references flow into one another.
struct Flow {
    /// Each reference that is made from others, after those that dominate it.
    made: Vec<Value>,
    inputs: Arena<Value, Values>,
    users: Arena<Value, Values>,
}

impl Flow {
    fn new(function: &Function, cfg: &Cfg) -> Flow {
        let empty = Arena::filled(function.insts.len(), Values::new());
        let mut flow = Flow { made: Vec::new(), inputs: empty.clone(), users: empty };
        for &block in &cfg.order {
            let data = &function.blocks[block];
            for (index, &param) in data.params.iter().enumerate() {
                if block != Function::ENTRY && is_reference(function[param].ty) {
                    let argument =
                        |&(from, edge): &(Block, u32)| function.blocks[from].edges[edge as usize].args[index];
                    flow.add(param, cfg.incoming(block).iter().map(argument).collect());
                }
            }
            for &value in &data.insts {
                let inst = &function[value];
                let passes_on = matches!(inst.op, Op::PtrAdd | Op::Opaque | Op::Bitcast) || is_merge(inst.op);
                if passes_on && is_reference(inst.ty) {
                    flow.add(value, inst.args.iter().copied().filter(|&arg| is_reference(function[arg].ty)).collect());
                }
            }
        }
        flow
    }

    fn add(&mut self, value: Value, inputs: Values) {
        if !inputs.is_empty() {
            inputs.iter().for_each(|&input| self.users[input].push(value));
            self.inputs[value] = inputs;
            self.made.push(value);
        }
    }

    /// Spreads what is known of some values to all that are made from them. `through` says what a user makes of it.
    fn spread<T: Copy + Eq>(
        &self,
        known: impl Fn(Value) -> Option<T>,
        through: impl Fn(Value, T) -> Agreed<T>,
    ) -> Arena<Value, Agreed<T>> {
        let start = |value| known(value).map_or(Agreed::Nothing, Agreed::On);
        let mut facts: Arena<Value, Agreed<T>> = self.inputs.keys().map(start).collect();
        let mut work: Vec<Value> = facts.keys().filter(|&value| !self.users[value].is_empty()).collect();
        while let Some(value) = work.pop() {
            for &user in self.users[value].iter().filter(|&&user| known(user).is_none()) {
                let brought = if let Agreed::On(fact) = facts[value] { through(user, fact) } else { facts[value] };
                let met = facts[user].meet(brought);
                if std::mem::replace(&mut facts[user], met) != met {
                    work.push(user);
                }
            }
        }
        facts
    }
}

fn is_lane_operation(op: Op) -> bool {
    matches!(op, Op::Splat | Op::ExtractLane | Op::InsertLane | Op::Shuffle(_))
}

fn is_merge(op: Op) -> bool {
    matches!(op, Op::Param | Op::Select) || is_lane_operation(op)
}

/// A constant that points somewhere. Its base is null, like that of every constant.
fn is_address(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Const(0) | Op::Undef => false,
        Op::Bytes(bytes) => function.bytes[bytes].iter().any(|&byte| byte != 0),
        op => op.is_leaf(),
    }
}

pub(super) struct Bases {
    flow: Flow,
    offsets: Arena<Value, Agreed<i64>>,
    /// Whether a constant other than null flows into the value.
    may_be_address: Arena<Value, bool>,
    /// Leads to a base, to a merge that needs a twin, or to `None` for a constant.
    sources: Arena<Value, Option<Value>>,
    twins: FxHashMap<Value, Value>,
    /// Merges whose twins are not yet in the function.
    unplaced: Vec<Value>,
}

impl Bases {
    pub fn new(function: &Function, cfg: &Cfg) -> Bases {
        let flow = Flow::new(function, cfg);
        let is_given = |value: Value| flow.inputs[value].is_empty();
        let offsets = flow.spread(
            |value| is_given(value).then_some(0i64),
            |user, offset| match function[user].op {
                Op::PtrAdd => (function.as_signed_const(function[user].args[1]))
                    .map_or(Agreed::Conflict, |step| Agreed::On(offset.wrapping_add(step))),
                _ => Agreed::On(offset),
            },
        );
        let addresses = flow.spread(|value| is_address(function, value).then_some(()), |_, ()| Agreed::On(()));
        let may_be_address = addresses.items.iter().map(|&fact| fact != Agreed::Nothing).collect();
        let (sources, twins, unplaced) = Default::default();
        let mut bases = Bases { flow, offsets, may_be_address, sources, twins, unplaced };
        bases.find_sources(function);
        bases.share_bases(function);
        bases
    }

    fn find_sources(&mut self, function: &Function) {
        let given = |value: Value| {
            self.flow.inputs[value].is_empty().then_some((!function[value].op.is_leaf()).then_some(value))
        };
        // A lane operation changes the shape of its operand, so it cannot share that one's base.
        let through = |user: Value, source: Option<Value>| {
            if source.is_some() && is_lane_operation(function[user].op) { Agreed::Conflict } else { Agreed::On(source) }
        };
        // A merge of several bases is a base, which the second round can hand on.
        let first = self.flow.spread(given, through);
        let is_base =
            |value| first[value] == Agreed::Conflict && is_merge(function[value].op) && !self.needs_twin(value);
        let facts = self.flow.spread(|value| given(value).or(is_base(value).then_some(Some(value))), through);
        let source = |(value, fact): (Value, &Agreed<Option<Value>>)| match *fact {
            Agreed::On(source) => source,
            _ if is_merge(function[value].op) => Some(value),
            _ => Some(self.flow.inputs[value][0]),
        };
        self.sources = facts.iter().map(source).collect();
    }

    /// A merge needs no base of its own if its inputs all have one, or if another in its block merges the same bases.
    fn share_bases(&mut self, function: &Function) {
        let homes = function.homes();
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            let mut merges = FxHashMap::default();
            for &value in &self.flow.made {
                if self.sources[value] != Some(value) {
                    self.sources[value] = self.source(value);
                    continue;
                }
                if is_lane_operation(function[value].op) {
                    continue;
                }
                let brought = |&input: &Value| match self.source(input) {
                    source if source == Some(value) => Agreed::Nothing,
                    source => Agreed::On(source),
                };
                let brought: SmallVec<[_; 2]> = self.flow.inputs[value].iter().map(brought).collect();
                self.sources[value] = match brought.iter().copied().fold(Agreed::Nothing, Agreed::meet) {
                    Agreed::On(only) => only,
                    _ => {
                        let condition = function[value].args.first().copied();
                        Some(*merges.entry((homes[value], condition, brought)).or_insert(value))
                    }
                };
                changed |= self.sources[value] != Some(value);
            }
            if !changed {
                break;
            }
        }
    }

    /// The references that are made from others, each after those that dominate it.
    pub fn made(&self) -> &[Value] {
        &self.flow.made
    }

    /// The references that a value is made from; a parameter's are in the order of its block's incoming edges.
    pub fn inputs(&self, value: Value) -> &[Value] {
        &self.flow.inputs[value]
    }

    /// The value's base, or the merge whose twin is. `None` if the base is null.
    pub fn source(&self, mut value: Value) -> Option<Value> {
        while self.sources[value] != Some(value) {
            value = self.sources[value]?;
        }
        Some(value)
    }

    /// The distance from the value's base, if that is the same on all paths.
    pub fn fixed_offset(&self, value: Value) -> Option<i64> {
        match self.offsets[value] {
            Agreed::On(offset) if !self.may_be_address[value] => Some(offset),
            _ => None,
        }
    }

    /// Whether the value may point at an object other than at its start.
    pub fn is_derived(&self, value: Value) -> bool {
        self.offsets[value] != Agreed::On(0) && self.source(value).is_some()
    }

    fn needs_twin(&self, source: Value) -> bool {
        self.fixed_offset(source) != Some(0)
    }

    /// The value's base. If that is a new twin, it is in the function only after [`Bases::place_twins`].
    pub fn base(&mut self, function: &mut Function, value: Value) -> Value {
        match self.source(value) {
            None => function.constant(function[value].ty, 0),
            Some(base) if !self.needs_twin(base) => base,
            Some(merge) => *self.twins.entry(merge).or_insert_with(|| {
                self.unplaced.push(merge);
                function.insts.push(function[merge].clone())
            }),
        }
    }

    /// Gives the twins their operands, and puts each before its merge.
    pub fn place_twins(mut self, function: &mut Function, cfg: &Cfg) {
        let mut arguments = FxHashMap::default();
        while let Some(merge) = self.unplaced.pop() {
            let inputs = self.flow.inputs[merge].clone();
            let bases: Values = inputs.into_iter().map(|input| self.base(function, input)).collect();
            let twin = self.twins[&merge];
            let mut next = bases.iter();
            for index in 0..function[twin].args.len() {
                if is_reference(function[function[twin].args[index]].ty) {
                    function[twin].args[index] = *next.next().expect("each reference operand is an input");
                }
            }
            arguments.insert(merge, bases);
        }
        if arguments.is_empty() {
            return;
        }
        for &block in &cfg.order {
            for param in function.blocks[block].params.clone() {
                let Some(bases) = arguments.get(&param) else { continue };
                function.blocks[block].params.push(self.twins[&param]);
                for (&(from, edge), &base) in cfg.incoming(block).iter().zip(bases) {
                    function.blocks[from].edges[edge as usize].args.push(base);
                }
            }
            let insts = &mut function.blocks[block].insts;
            *insts = insts.iter().flat_map(|value| self.twins.get(value).into_iter().chain([value])).copied().collect();
        }
    }
}
