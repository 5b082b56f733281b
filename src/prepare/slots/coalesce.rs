//! Removes a copy by giving its two ends the same memory, as a register allocator does with a move.
//!
//! One end is a whole slot. The other is a part of another slot, of what a `noalias` parameter leads to, or of a
//! constant. The two *interfere* if one is written, other than by such a copy, while the other may still be read. If
//! they do not, the slot's users take the other address. That builds a result in its final place, passes an argument
//! without a temporary, and reads a constant where it is.

use std::ops::Range;
use std::sync::Arc;

use crate::Context;
use crate::analysis::Tags;
use crate::ir::hash::Map;
use crate::ir::{
    AccessFlags, Arena, Attributes, Block, Cfg, Function, ModRef, Module, Op, Origin, Passing, PointerFacts, Slot,
    SlotId, SymbolKind, Type, Value, entities,
};

/// Blocks and uses visited, for each instruction of the function.
const STEPS_PER_INSTRUCTION: usize = 16;
/// The most objects that come to share memory.
const MAX_MEMBERS: usize = 12;

entities! {
    /// A slot, a parameter's memory or a constant.
    pub(super) ObjectId;
}

/// An instruction, by its block and its position there. They sort in that order.
type Point = (Block, u32);

struct Use {
    point: Point,
    inst: Value,
    usage: ModRef,
    /// `None` if it is not known which.
    bytes: Option<Range<u64>>,
}

struct Object {
    address: Value,
    size: u64,
    align_log2: u8,
    /// What may be done to it. It cannot be read either if its uses are not all known.
    allowed: ModRef,
    /// Whether anything depends on its address.
    is_identified: bool,
    outlives_call: bool,
    uses: Vec<Use>,
    starts: Vec<Point>,
    ends: Vec<Point>,
    /// The object in whose memory it now lies, and the offset there. At first that is itself.
    home: (ObjectId, u64),
    /// Those whose home it is.
    members: Vec<ObjectId>,
    keeps_markers: bool,
}

struct Coalescer<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    objects: Arena<ObjectId, Object>,
    /// The object that each address leads into, and the offset if that is constant.
    pointees: Map<Value, (ObjectId, Option<u64>)>,
    returns: Vec<Point>,
    /// The number of the last walk that entered each block from its end.
    visits: Arena<Block, u32>,
    walks: u32,
    steps: usize,
}

/// Says whether it removed a copy. Every block must be reachable.
pub(crate) fn coalesce_slots(function: &mut Function, cx: &Context) -> bool {
    // A collector knows each slot by its layout, and a second return reads what no edge says.
    if function.slots.items.iter().all(|slot| slot.size == 0) || function.attributes.contains(Attributes::GC) {
        return false;
    }
    let copies: Vec<Value> = function.instructions().filter(|&value| copies_whole_slot(function, value)).collect();
    if copies.is_empty() || function.calls_returns_twice() {
        return false;
    }
    let cfg = Cfg::new(function);
    let mut coalescer = Coalescer::new(function, &cfg, cx.module, &copies);
    // To a verifier the stack is a kind of memory of its own, which a program may have chosen for a reason.
    if cx.target.has_verifier() {
        let others =
            coalescer.objects.items.iter_mut().filter(|object| !matches!(function[object.address].op, Op::Slot(_)));
        others.for_each(|object| object.allowed = ModRef::empty());
    }
    let joined = copies.iter().filter(|&&copy| coalescer.join(copy, 0) || coalescer.join(copy, 1)).count();
    if coalescer.steps == 0 {
        cx.note_spent("coalescing slots");
    }
    if joined == 0 {
        return false;
    }
    let needless = coalescer.objects.items.iter().flat_map(|object| &object.uses).map(|found| found.inst);
    let needless: Vec<Value> = needless.filter(|&inst| coalescer.copies_in_place(inst)).collect();
    let objects = coalescer.objects;
    rewrite(function, &objects, &needless);
    true
}

fn copies_whole_slot(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let is_whole = |&end: &Value| matches!(function[end].op, Op::Slot(slot) if function.as_const(inst.args[2]) == Some(function.slots[slot].size));
    matches!(inst.op, Op::MemCopy(bulk) if !bulk.volatile) && inst.args[..2].iter().any(is_whole)
}

impl Object {
    /// The object at an address, if it is one that only this function's instructions can change.
    fn at(function: &Function, module: &Module, address: Value, id: ObjectId) -> Option<Object> {
        let mut object = Object {
            address,
            size: 0,
            align_log2: 0,
            allowed: ModRef::READ,
            is_identified: true,
            outlives_call: false,
            uses: Vec::new(),
            starts: Vec::new(),
            ends: Vec::new(),
            home: (id, 0),
            members: vec![id],
            keeps_markers: true,
        };
        match function[address].op {
            _ if function[address].ty != Type::PTR => return None,
            Op::Slot(slot) => {
                object.size = function.slots[slot].size;
                object.align_log2 = function.slots[slot].align_log2;
                object.allowed = ModRef::all();
                object.is_identified = false;
            }
            Op::Symbol(symbol) => {
                let symbol = &module.symbols[symbol];
                let SymbolKind::Variable { size, constant: true, .. } = symbol.kind else { return None };
                object.size = if symbol.is_defined() && symbol.is_exact() { size } else { 0 };
                object.align_log2 = symbol.align_log2.unwrap_or(0);
            }
            _ => {
                let index = function.blocks[Function::ENTRY].params.iter().position(|&param| param == address)?;
                let param = function.signature.params[index];
                let is_own_copy = matches!(param.passing, Passing::ByVal { .. });
                object.size = if param.noalias || is_own_copy { param.readable_bytes().into() } else { 0 };
                object.align_log2 = param.align_log2;
                object.outlives_call = !is_own_copy && !param.facts.contains(PointerFacts::DEAD_ON_RETURN);
                let is_result =
                    param.passing == Passing::StructRet && param.facts.contains(PointerFacts::DEAD_ON_UNWIND);
                let may_write = function.attributes.memory_effects().arguments.contains(ModRef::WRITE)
                    && !param.facts.contains(PointerFacts::NO_WRITE);
                if (is_result || !object.outlives_call) && may_write {
                    object.allowed = ModRef::all();
                }
            }
        }
        Some(object)
    }

    /// The points at which some bytes may be read, or written.
    fn points(&self, bytes: &Range<u64>, usage: ModRef) -> impl Iterator<Item = &Use> {
        let meets =
            move |found: &Use| found.bytes.as_ref().is_none_or(|own| own.start < bytes.end && bytes.start < own.end);
        self.uses.iter().filter(move |found| found.usage.intersects(usage) && meets(found))
    }

    /// The points that leave nothing of what some bytes held.
    fn kills(&self, bytes: &Range<u64>) -> Vec<Point> {
        let covers =
            |found: &&Use| found.bytes.as_ref().is_some_and(|own| own.start <= bytes.start && bytes.end <= own.end);
        let overwrites = self.points(bytes, ModRef::WRITE).filter(covers).map(|found| found.point);
        sorted(overwrites.chain(self.starts.iter().chain(&self.ends).copied()))
    }
}

fn sorted(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut points: Vec<Point> = points.collect();
    points.sort_unstable();
    points
}

/// The last of some sorted points that is in the block of `point`, and before it.
fn last_before(points: &[Point], point: Point) -> Option<Point> {
    points[..points.partition_point(|&other| other < point)].last().copied().filter(|last| last.0 == point.0)
}

impl<'a> Coalescer<'a> {
    fn new(function: &'a Function, cfg: &'a Cfg, module: &Module, copies: &[Value]) -> Self {
        const MAX_ADDITIONS: usize = 8;
        let mut this = Coalescer {
            function,
            cfg,
            objects: Arena::default(),
            pointees: Map::default(),
            returns: Vec::new(),
            visits: Arena::filled(function.blocks.len(), 0),
            walks: 0,
            steps: 1024 + STEPS_PER_INSTRUCTION * function.insts.len(),
        };
        let mut slots: Arena<SlotId, Option<ObjectId>> = Arena::filled(function.slots.len(), None);
        for &end in copies.iter().flat_map(|&copy| &function[copy].args[..2]) {
            let bases =
                std::iter::successors(Some(end), |&at| (function[at].op == Op::PtrAdd).then(|| function[at].args[0]));
            let Some(base) = bases.take(MAX_ADDITIONS).last().filter(|base| !this.pointees.contains_key(base)) else {
                continue;
            };
            let Some(object) = Object::at(function, module, base, ObjectId(this.objects.len() as u32)) else {
                continue;
            };
            let id = this.objects.push(object);
            this.pointees.insert(base, (id, Some(0)));
            if let Op::Slot(slot) = function[base].op {
                slots[slot] = Some(id);
            }
        }
        for &block in &cfg.order {
            let data = &function.blocks[block];
            for (position, &value) in (0..).zip(&data.insts) {
                match function[value].op {
                    Op::LifetimeStart(slot) if let Some(id) = slots[slot] => {
                        this.objects[id].starts.push((block, position))
                    }
                    Op::LifetimeEnd(slot) if let Some(id) = slots[slot] => {
                        this.objects[id].ends.push((block, position))
                    }
                    Op::Return => this.returns.push((block, position)),
                    _ => {}
                }
                (0..function[value].args.len()).for_each(|index| this.note((block, position), value, index));
            }
            for arg in data.edges.iter().flat_map(|edge| &edge.args) {
                this.pointees.get(arg).copied().into_iter().for_each(|(id, _)| this.lose(id));
            }
        }
        this
    }

    /// The object's address has gone where it cannot be followed. That does no harm if nobody may write there.
    fn lose(&mut self, id: ObjectId) {
        let function = self.function;
        let object = &mut self.objects[id];
        let mut params = function.blocks[Function::ENTRY].params.iter().zip(&function.signature.params);
        let is_constant = matches!(function[object.address].op, Op::Symbol(_))
            || params.any(|(&value, param)| {
                value == object.address && param.noalias && param.facts.contains(PointerFacts::NO_WRITE)
            });
        if !is_constant {
            object.allowed = ModRef::empty();
        }
    }

    fn note(&mut self, point: Point, value: Value, index: usize) {
        let function = self.function;
        let inst = &function[value];
        if !function[inst.args[index]].ty.is_pointer() {
            return;
        }
        let Some(&(id, offset)) = self.pointees.get(&inst.args[index]) else { return };
        let size_of = |value: Value| Some(u64::from(function[value].ty.bytes()));
        let (usage, length) = match inst.op {
            Op::PtrAdd => {
                let sum = offset.zip(function.as_const(inst.args[1])).map(|(offset, step)| offset.wrapping_add(step));
                self.pointees.insert(value, (id, sum));
                return;
            }
            op if op.is_int_compare() => return self.objects[id].is_identified = true,
            Op::Load(access) if access.is_simple() => (ModRef::READ, size_of(value)),
            Op::Store(access) if access.is_simple() && index == 0 => (ModRef::WRITE, size_of(inst.args[1])),
            Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk) if !bulk.volatile => {
                (if index == 0 { ModRef::WRITE } else { ModRef::READ }, function.as_const(inst.args[2]))
            }
            Op::Call(call) | Op::Invoke(call)
                if function.calls[call].spares_operand(index, PointerFacts::NO_CAPTURE) =>
            {
                let call = &function.calls[call];
                self.objects[id].is_identified |= !call.spares_operand(index, PointerFacts::ANY_ADDRESS);
                // Counting it as a read keeps two objects apart that one call writes.
                (call.use_of_operand(index) | ModRef::READ, None)
            }
            _ => return self.lose(id),
        };
        let bytes = offset.zip(length).and_then(|(start, length)| Some(start..start.checked_add(length)?));
        self.objects[id].uses.push(Use { point, inst: value, usage, bytes });
    }

    /// The object in whose memory an address now lies, and the offset there.
    fn place(&self, address: Value) -> Option<(ObjectId, u64)> {
        let &(id, offset) = self.pointees.get(&address)?;
        let (home, start) = self.objects[id].home;
        Some((home, start.checked_add(offset?)?))
    }

    fn copies_in_place(&self, value: Value) -> bool {
        let inst = &self.function[value];
        matches!(inst.op, Op::MemCopy(_))
            && self.place(inst.args[0]).is_some_and(|to| Some(to) == self.place(inst.args[1]))
    }

    /// Tries to move the slot at one end of a copy into the memory at the other.
    fn join(&mut self, copy: Value, end: usize) -> bool {
        let args = &self.function[copy].args;
        let (Some((slot, 0)), Some((home, offset))) = (self.place(args[end]), self.place(args[1 - end])) else {
            return false;
        };
        let guest = &self.objects[slot];
        let host = &self.objects[home];
        let is_slot = |object: &Object| matches!(self.function[object.address].op, Op::Slot(_));
        let fits = slot != home
            && is_slot(guest)
            && offset.checked_add(guest.size).is_some_and(|end| end <= host.size)
            && offset.trailing_zeros() >= guest.align_log2.into()
            && (is_slot(host) || host.align_log2 >= guest.align_log2)
            && !guest.allowed.is_empty()
            && !host.allowed.is_empty()
            && !(guest.is_identified && host.is_identified)
            && guest.members.len() + host.members.len() <= MAX_MEMBERS;
        if !fits {
            return false;
        }
        let guests = guest.members.clone();
        let hosts = host.members.clone();
        // They move on trial, which tells the copies that would do nothing from those that still write.
        guests.iter().for_each(|&id| self.objects[id].home = (home, self.objects[id].home.1 + offset));
        let is_written = |this: &Self, id: ObjectId| {
            this.objects[id]
                .uses
                .iter()
                .any(|found| found.usage.contains(ModRef::WRITE) && !this.copies_in_place(found.inst))
        };
        let may_share = guests.iter().all(|&guest| {
            (self.objects[home].allowed.contains(ModRef::WRITE) || !is_written(self, guest))
                && hosts.iter().all(|&host| !self.clobbers(guest, host) && !self.clobbers(host, guest))
        });
        if !may_share {
            guests.iter().for_each(|&id| self.objects[id].home = (slot, self.objects[id].home.1 - offset));
            return false;
        }
        let keeps_markers =
            self.objects[home].keeps_markers && guests.iter().all(|&guest| self.lives_within(guest, home));
        let is_identified = self.objects[slot].is_identified;
        let align_log2 = self.objects[slot].align_log2;
        let host = &mut self.objects[home];
        host.members.extend(guests);
        host.keeps_markers = keeps_markers;
        host.is_identified |= is_identified;
        host.align_log2 = host.align_log2.max(align_log2);
        true
    }

    /// Whether one object may be written, in bytes that it shares with another, while the other may still be read.
    fn clobbers(&mut self, writer: ObjectId, reader: ObjectId) -> bool {
        let [writer, reader] = [writer, reader].map(|id| &self.objects[id]);
        let start = writer.home.1.max(reader.home.1);
        let end = (writer.home.1 + writer.size).min(reader.home.1 + reader.size);
        if start >= end {
            return false;
        }
        self.steps =
            self.steps.saturating_sub(writer.uses.len() + reader.uses.len() + reader.starts.len() + reader.ends.len());
        if self.steps == 0 {
            return true;
        }
        let [written, read] = [writer, reader].map(|object| start - object.home.1..end - object.home.1);
        let writes = writer.points(&written, ModRef::WRITE).filter(|found| !self.copies_in_place(found.inst));
        let writes = sorted(writes.map(|found| found.point));
        let at_returns = if reader.outlives_call { &self.returns[..] } else { &[] };
        let reads =
            reader.points(&read, ModRef::READ).map(|found| found.point).chain(at_returns.iter().copied()).collect();
        let kills = reader.kills(&read);
        !writes.is_empty() && self.leads_back_to(reads, &kills, &writes, false)
    }

    /// Whether the lifetime markers of `host` can stand for those of `guest` too.
    fn lives_within(&mut self, guest: ObjectId, host: ObjectId) -> bool {
        let [guest, host] = [guest, host].map(|id| &self.objects[id]);
        let all = 0..guest.size;
        let starts = sorted(host.starts.iter().copied());
        let ends = sorted(host.ends.iter().copied());
        let markers = sorted(starts.iter().chain(&ends).copied());
        let uses = guest.uses.iter().map(|found| found.point).collect();
        let reads = guest.points(&all, ModRef::READ).map(|found| found.point).collect();
        let kills = guest.kills(&all);
        markers.is_empty()
            || !self.leads_back_to(uses, &starts, &ends, true) && !self.leads_back_to(reads, &kills, &markers, false)
    }

    /// Whether a path leads from one of the `goals`, or perhaps from the entry, to one of the points in `work`, without
    /// passing one of the `stops`. If the steps run out, the answer is yes.
    fn leads_back_to(&mut self, mut work: Vec<Point>, stops: &[Point], goals: &[Point], entry_is_goal: bool) -> bool {
        self.walks += 1;
        while let Some(point @ (block, position)) = work.pop() {
            self.steps = self.steps.saturating_sub(1 + self.cfg.incoming(block).len());
            let stop = last_before(stops, point);
            if self.steps == 0 || last_before(goals, (block, position + 1)).is_some_and(|goal| Some(goal) >= stop) {
                return true;
            }
            if stop.is_some() {
                continue;
            }
            if block == Function::ENTRY && entry_is_goal {
                return true;
            }
            for &(from, _) in self.cfg.incoming(block) {
                if std::mem::replace(&mut self.visits[from], self.walks) != self.walks {
                    work.push((from, self.function.blocks[from].insts.len() as u32));
                }
            }
        }
        false
    }
}

fn rewrite(function: &mut Function, objects: &Arena<ObjectId, Object>, needless: &[Value]) {
    let mut is_gone = Arena::filled(function.insts.len(), false);
    needless.iter().for_each(|&copy| is_gone[copy] = true);
    let mut addresses: Map<Value, Value> = Map::default();
    let mut opening = Vec::new();
    for (id, object) in objects.iter() {
        let (home, offset) = object.home;
        let host = &objects[home];
        if host.members.len() == 1 {
            continue;
        }
        // What kept the accesses of two objects apart no longer holds.
        for found in &object.uses {
            if let Op::Load(access) | Op::Store(access) = &mut function[found.inst].op {
                *access = Tags::NONE.restrict(*access);
                access.flags -= AccessFlags::INVARIANT;
            }
            if let Some(call) = function[found.inst].op.call() {
                function.calls[call].mixes_types = true;
            }
        }
        if home != id || !object.keeps_markers {
            for &(block, position) in object.starts.iter().chain(&object.ends) {
                is_gone[function.blocks[block].insts[position as usize]] = true;
            }
        }
        let Op::Slot(slot) = function[object.address].op else {
            let index = function.blocks[Function::ENTRY].params.iter().position(|&param| param == object.address);
            index
                .into_iter()
                .for_each(|index| Arc::make_mut(&mut function.signature).params[index].facts -= PointerFacts::NO_READ);
            continue;
        };
        if home == id {
            function.slots[slot].align_log2 = object.align_log2;
            continue;
        }
        let exposure = std::mem::replace(&mut function.slots[slot], Slot::new(0, 0)).exposure;
        if let Op::Slot(slot) = function[host.address].op {
            function.slots[slot].exposure = function.slots[slot].exposure.max(exposure);
        }
        let mut address = host.address;
        if offset > 0 {
            let offset = function.constant(Type::I64, offset);
            address = function.make(Op::PtrAdd, Type::PTR, &[address, offset], Origin::NONE);
            opening.push(address);
        }
        addresses.insert(object.address, address);
        function.forget_value(host.address);
    }
    for data in &mut function.blocks.items {
        data.insts.retain(|&value| !is_gone[value]);
        for &value in &data.insts {
            function.insts[value].args.iter_mut().for_each(|arg| *arg = addresses.get(arg).copied().unwrap_or(*arg));
        }
    }
    function.blocks[Function::ENTRY].insts.splice(0..0, opening);
}
