//! A function as the input had it, cut down to its control flow and to what happens to its variables.
//!
//! The instructions between two such events share a *site*. Sites are numbered through the blocks in reverse
//! post-order, and an event has the number of the site that it ends.
//!
//! A variable in a slot whose address does not escape also follows the values that are stored there and loaded from
//! there. So it is still known once the slot is promoted, and the pass that does that need not know.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::tracker::{Instance, Named};
use super::{Expression, Fragment, Gives, Name, Operand, Point, Record, RecordKind, Site, Tracker, WHOLE, Word};
use crate::ir::hash::{Map, Set};
use crate::ir::{Cfg, Function, MdId, Metadata, Op, SlotId, Type, Value, sort_by_key};

#[derive(Debug, Default)]
pub(crate) struct Input {
    pub blocks: Vec<InputBlock>,
    pub variables: Vec<Variable>,
    /// In the order of their sites.
    pub writes: Vec<Write>,
    /// Whether the optimizer may change what is in memory when, so that `writes` matter.
    pub is_optimized: bool,
}

#[derive(Debug)]
pub(crate) struct InputBlock {
    pub sites: Range<Site>,
    pub predecessors: SmallVec<[u32; 2]>,
}

#[derive(Debug)]
pub(crate) struct Variable {
    /// The `DILocalVariable`.
    pub node: MdId,
    /// Where it lives, if that is in memory. Each fragment may have a home of its own.
    pub homes: SmallVec<[Binding; 1]>,
    /// In the order of their sites.
    pub changes: Vec<(Site, Fragment, Change)>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Binding {
    pub expression: Arc<Expression>,
    pub operands: SmallVec<[Name; 2]>,
}

#[derive(Debug)]
pub(crate) enum Change {
    Set(Binding),
    /// It is set to something that has no name.
    Lost,
    /// Not a change, but shows what the latest one has led to.
    Read(Binding),
}

#[derive(Debug)]
pub(crate) struct Write {
    pub site: Site,
    pub kind: WriteKind,
    pub base: Name,
    /// From `base`, if they are known.
    pub bytes: Option<Range<i64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum WriteKind {
    Store,
    /// An assignment whose store the input has lost already, or the end of a lifetime.
    Lost,
    /// The start of a lifetime.
    Fresh,
}

pub(crate) fn overlap(first: &Fragment, second: &Fragment) -> bool {
    first.start < second.end && second.start < first.end
}

impl Function {
    /// What an address is based on, and how far from that it is if that is a constant.
    pub fn base_of(&self, mut address: Value) -> (Value, Option<i64>) {
        /// Keeps a long chain of sums linear.
        const MAX_STEPS: usize = 32;
        let mut offset = Some(0i64);
        for _ in 0..MAX_STEPS {
            let (Op::PtrAdd, &[base, step]) = (self[address].op, &self[address].args[..]) else { break };
            offset = offset.zip(self.as_signed_const(step)).and_then(|(offset, step)| offset.checked_add(step));
            address = base;
        }
        (address, offset)
    }

    /// What the address of a write is based on, and the bytes from there that it writes if those are known.
    pub fn written_by(&self, value: Value) -> Option<(Value, Option<Range<i64>>)> {
        let inst = &self[value];
        let size = match inst.op {
            Op::Store(_) => Some(self[inst.args[1]].ty.bytes().into()),
            Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) => self.as_signed_const(inst.args[2]),
            Op::MaskedStore(_) | Op::AtomicRmw(..) | Op::CmpXchg(_) => None,
            _ => return None,
        };
        let (base, offset) = self.base_of(inst.args[0]);
        Some((base, offset.zip(size).and_then(|(offset, size)| Some(offset..offset.checked_add(size)?))))
    }

    /// Trades the function's records for a tracker, and its locations for points.
    pub fn start_tracking(&mut self, metadata: &Metadata, is_optimized: bool) {
        let mut records = std::mem::take(&mut self.records);
        let mut freezer = Freezer {
            metadata,
            tracker: Tracker::default(),
            input: Input { is_optimized, ..Input::default() },
            site: 0,
            locations: Vec::new(),
            variables: Map::default(),
            names: Map::default(),
            expressions: Map::default(),
            plain: Arc::new(Expression::plain(Gives::Operand)),
            residents: Map::default(),
        };
        for record in records.iter().filter(|record| record.kind == RecordKind::Declare) {
            freezer.declare(self, record);
        }
        if is_optimized {
            freezer.find_residents(self);
        }
        records.retain(|record| record.kind != RecordKind::Declare);
        sort_by_key(&mut records, |record| record.before);
        freezer.walk(self, &records);
        let Freezer { mut tracker, input, locations, site, .. } = freezer;
        tracker.sites = site;
        tracker.instances.push(Instance {
            input: Arc::new(input),
            first_site: 0,
            first_name: 0,
            call: None,
            locations,
        });
        tracker.settle(self);
        self.tracker = Some(Box::new(tracker));
    }
}

struct Freezer<'a> {
    metadata: &'a Metadata,
    tracker: Tracker,
    input: Input,
    site: Site,
    /// For each variable, the location of one of its records.
    locations: Vec<MdId>,
    /// By their nodes, and the calls that they were inlined at.
    variables: Map<(MdId, Option<MdId>), usize>,
    names: Map<(Type, Operand), Name>,
    expressions: Map<(MdId, bool), Arc<Expression>>,
    plain: Arc<Expression>,
    /// The variables of each slot that does not escape, with the bit at which the slot starts in each.
    residents: Map<SlotId, SmallVec<[(usize, u32); 1]>>,
}

impl Freezer<'_> {
    fn name(&mut self, function: &Function, ty: Type, operand: &Operand) -> Name {
        let held = match *operand {
            Operand::Value(value) => Operand::of(function, function.resolve(value)),
            _ => operand.clone(),
        };
        *self.names.entry((ty, held.clone())).or_insert_with(|| self.tracker.names.push(Named::new(ty, held)))
    }

    fn name_of(&mut self, function: &Function, value: Value) -> Name {
        self.name(function, function[value].ty, &Operand::Value(value))
    }

    /// The number of a record's variable, and what the record says of it.
    fn bind(&mut self, function: &Function, record: &Record) -> (usize, Binding) {
        let call = self.metadata.node(record.location).and_then(|node| node.field("inlinedAt").id());
        let variable = *self.variables.entry((record.variable, call)).or_insert_with(|| {
            self.locations.push(record.location);
            self.input.variables.push(Variable { node: record.variable, homes: SmallVec::new(), changes: Vec::new() });
            self.locations.len() - 1
        });
        let is_address = record.kind == RecordKind::Declare;
        let parse = || Arc::new(Expression::parse(self.metadata.node(record.expression), is_address));
        let expression = self.expressions.entry((record.expression, is_address)).or_insert_with(parse).clone();
        let operands = record.operands.iter().map(|(ty, operand)| self.name(function, *ty, operand)).collect();
        (variable, Binding { expression, operands })
    }

    fn declare(&mut self, function: &Function, record: &Record) {
        let (variable, home) = self.bind(function, record);
        let homes = &mut self.input.variables[variable].homes;
        match homes.iter_mut().find(|known| overlap(&known.expression.fragment, &home.expression.fragment)) {
            None => homes.push(home),
            // Nothing says which of two holds where.
            Some(known) if *known != home => known.operands.clear(),
            Some(_) => {}
        }
    }

    /// The slot that is a home as it stands.
    fn slot_of(&self, home: &Binding) -> Option<SlotId> {
        match (&home.expression.words[..], home.expression.gives, &self.tracker.names[*home.operands.first()?].held) {
            ([Word::Operand(0)], Gives::Address, &Operand::Slot(slot, _)) => Some(slot),
            _ => None,
        }
    }

    fn find_residents(&mut self, function: &Function) {
        let mut escaped = Set::default();
        let mut note = |address: Value, is_accessed: bool| {
            let (base, offset) = function.base_of(address);
            if let Op::Slot(slot) = function[base].op
                && !(is_accessed && offset.is_some())
            {
                escaped.insert(slot);
            }
        };
        for inst in function.instructions().map(|value| &function[value]) {
            let addresses = match inst.op {
                Op::Load(_) | Op::Store(_) | Op::MemSet(_) => 1,
                // A long chain of sums would hide its base.
                Op::PtrAdd => usize::from(function[function.base_of(inst.args[0]).0].op != Op::PtrAdd),
                Op::MemCopy(_) | Op::MemMove(_) => 2,
                _ => 0,
            };
            inst.args.iter().enumerate().for_each(|(index, &arg)| note(arg, index < addresses));
        }
        let edges = function.blocks.items.iter().flat_map(|block| &block.edges);
        edges.flat_map(|edge| &edge.args).for_each(|&arg| note(arg, false));
        for (index, variable) in self.input.variables.iter().enumerate() {
            for home in &variable.homes {
                if let Some(slot) = self.slot_of(home).filter(|slot| !escaped.contains(slot)) {
                    self.residents.entry(slot).or_default().push((index, home.expression.fragment.start));
                }
            }
        }
    }

    fn walk(&mut self, function: &mut Function, records: &[Record]) {
        let cfg = Cfg::new(function);
        for &block in &cfg.order {
            let first = self.site;
            let mut last = None;
            for position in 0..function.blocks[block].insts.len() {
                let value = function.blocks[block].insts[position];
                let own = &records[records.partition_point(|record| record.before < value)..];
                for record in own.iter().take_while(|record| record.before == value) {
                    self.record(function, record);
                }
                let point = Point { location: function[value].origin.debug, site: self.site, renaming: None };
                let is_event = self.follow_memory(function, value) || function[value].op.call().is_some();
                if is_event || point.location != MdId::NONE {
                    let known = last.filter(|&(known, _)| known == point).map(|(_, id)| id);
                    let id = known.unwrap_or_else(|| self.tracker.add_point(point));
                    function[value].origin.debug = id;
                    last = Some((point, id));
                }
                // The prologue counts as the start of the first line.
                if block == Function::ENTRY && point.location != MdId::NONE {
                    self.tracker.entry.get_or_insert(point.site);
                }
                self.site += Site::from(is_event);
            }
            self.site += 1;
            let sources = cfg.incoming(block).iter().filter(|&&(from, _)| cfg.is_reachable(from));
            let predecessors = sources.map(|&(from, _)| cfg.rank(from)).collect();
            self.input.blocks.push(InputBlock { sites: first..self.site, predecessors });
        }
    }

    fn record(&mut self, function: &Function, record: &Record) {
        let (index, binding) = self.bind(function, record);
        let variable = &mut self.input.variables[index];
        let fragment = binding.expression.fragment.clone();
        let mut has_home = false;
        // LLVM tells of an assignment to a variable in memory in this way once it has deleted the store. The value is
        // not used, since nothing would say when a callee changes the variable again.
        for home in variable.homes.iter().filter(|home| overlap(&home.expression.fragment, &fragment)) {
            let start = i64::from(home.expression.fragment.start);
            let bytes = (i64::from(fragment.start) - start) / 8..(i64::from(fragment.end) - start + 7) / 8;
            let lost = |&base| Write { site: self.site, kind: WriteKind::Lost, base, bytes: Some(bytes.clone()) };
            self.input.writes.extend(home.operands.first().map(lost));
            has_home = true;
        }
        let change = match record.kind {
            _ if has_home => Change::Lost,
            RecordKind::Read => Change::Read(binding),
            _ => Change::Set(binding),
        };
        variable.changes.push((self.site, fragment, change));
        self.site += 1;
    }

    /// Notes what an instruction does to the variables in memory, and tells whether that ends the site.
    fn follow_memory(&mut self, function: &Function, value: Value) -> bool {
        if !self.input.is_optimized {
            return false;
        }
        let inst = &function[value];
        if let Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) = inst.op {
            let base = self.name(function, Type::PTR, &Operand::Slot(slot, function.slots[slot].size));
            let kind = if inst.op == Op::LifetimeStart(slot) { WriteKind::Fresh } else { WriteKind::Lost };
            self.input.writes.push(Write { site: self.site, kind, base, bytes: None });
            if kind == WriteKind::Fresh {
                self.change_residents(Op::Slot(slot), None, |_| Change::Lost);
            }
            return true;
        }
        let binding = |this: &mut Self, value| Binding {
            expression: this.plain.clone(),
            operands: smallvec![this.name_of(function, value)],
        };
        if let Op::Load(_) = inst.op {
            let (base, offset) = function.base_of(inst.args[0]);
            let bytes = offset.map(|offset| offset..offset.saturating_add(inst.ty.bytes().into()));
            return self.change_residents(function[base].op, bytes, |this| Change::Read(binding(this, value)));
        }
        let Some((base, bytes)) = function.written_by(value) else { return false };
        self.change_residents(function[base].op, bytes.clone(), |this| match inst.op {
            Op::Store(_) => Change::Set(binding(this, inst.args[1])),
            _ => Change::Lost,
        });
        let base = self.name_of(function, base);
        self.input.writes.push(Write { site: self.site, kind: WriteKind::Store, base, bytes });
        true
    }

    /// Tells whether there are any.
    fn change_residents(&mut self, base: Op, bytes: Option<Range<i64>>, change: impl Fn(&mut Self) -> Change) -> bool {
        let Op::Slot(slot) = base else { return false };
        let Some(residents) = self.residents.get(&slot).cloned() else { return false };
        for (variable, start) in residents {
            let bit = |byte: i64| u32::try_from(byte.checked_mul(8)?.checked_add(start.into())?).ok();
            let (fragment, change) = match bytes.as_ref().and_then(|bytes| Some(bit(bytes.start)?..bit(bytes.end)?)) {
                Some(fragment) => (fragment, change(self)),
                None => (WHOLE, Change::Lost),
            };
            self.input.variables[variable].changes.push((self.site, fragment, change));
        }
        true
    }
}
