//! The function while it is being rewritten, and its ties to the e-graph: where each value stands, which class it is
//! in, and how often it is used.
//!
//! The use counts only price a choice. What is really dead is found by a sweep, in `commit`.

use egg::Id;
use smallvec::SmallVec;

use super::graph::Graph;
use super::ledger::Ledger;
use super::memory::Version;
use super::target::TargetInfo;
use super::{Phase, seen, vectors};
use crate::analysis::{Address, Known};
use crate::ir::{Access, Arena, Block, Cfg, Dominators, Function, Inst, Module, Op, Origin, Type, Value};
use crate::{Context, Options, prepare};

/// How many use counts one change may follow.
const MAX_COUNTED: usize = 96;
/// How many levels of deferred instructions are entered at once.
const MAX_DEFERRED_DEPTH: u32 = 3;
/// The size of the vector that an operation's cost is stated for.
const VECTOR_BITS: u32 = 128;

/// A program point.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Point {
    pub block: Block,
    /// Grows along the dominator tree. The input's instructions have odd ones, and new ones the even number before.
    pub position: u32,
    /// Two points with the same number have no call between them.
    pub call_region: u32,
}

impl Point {
    pub const ENTRY: Point = Point { block: Function::ENTRY, position: 1, call_region: 0 };
    /// That of a leaf, and of what the walk has not reached.
    pub const UNSEEN: Point = Point { position: 0, ..Point::ENTRY };

    /// Where the instructions go that are made for the one at this point.
    pub fn before(self) -> Point {
        Point { position: self.position & !1, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct ValueInfo {
    pub point: Point,
    pub class: Option<Id>,
    pub uses: u32,
    /// The last extraction in which it was in the operand tree of what was to be replaced.
    pub near_in: u32,
    /// For a load that may change its shape, the version of memory that it reads. If the load is deferred, there may be
    /// an earlier one.
    pub reads: Option<Version>,
    /// For such a load, the history's clock when it runs.
    pub clock: Version,
    /// And how many accesses that may fault have been entered by then. No load moves up past one.
    pub faults: u32,
    /// Whether it is a load of what several stores have just written.
    pub stalls: bool,
    /// Whether a branch has compared it, which tells a verifier more of it than of an equal value.
    pub is_tested: bool,
    /// Whether it is a load from a slot that could go, on a target that has little room for slots.
    pub is_in_small_frame: bool,
    /// See [`super::seen`].
    pub has_changed: bool,
    pub has_new_operand: bool,
    pub is_deferred: bool,
}

const UNUSED: ValueInfo = ValueInfo {
    point: Point::UNSEEN,
    class: None,
    uses: 0,
    near_in: 0,
    reads: None,
    clock: 0,
    faults: 0,
    stalls: false,
    is_tested: false,
    is_in_small_frame: false,
    has_changed: false,
    has_new_operand: false,
    is_deferred: false,
};

/// Use counts as they were.
pub(super) type Undo = SmallVec<[(Value, u32); 32]>;

pub(super) struct Program<'a> {
    pub function: &'a mut Function,
    pub module: &'a Module,
    pub options: &'a Options,
    pub target: TargetInfo<'a>,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub graph: Graph<'a>,
    pub values: Arena<Value, ValueInfo>,
    /// The values that have a class.
    entered: Vec<Value>,
    /// New instructions, which are in no block yet.
    pub inserted: Vec<Value>,
    /// New instructions that the walk has yet to enter, and only then to insert.
    pub unvisited: Vec<Value>,
    /// See [`super::seen`].
    pub old_values: usize,
    /// How many extractions there have been.
    pub extractions: u32,
    /// Whether a change may have given other passes something to do: a load has gone, or a value is now a constant.
    pub has_news: bool,
}

impl<'a> Program<'a> {
    pub fn new(
        function: &'a mut Function,
        cx: &Context<'a>,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
        phase: Phase,
    ) -> Self {
        // Room that is never used costs nothing, and growing would copy all.
        let mut values = Arena::default();
        values.items.reserve(2 * function.insts.len() + 16);
        count_uses(function, &mut values);
        let room = function.insts.len();
        Program {
            module: cx.module,
            options: cx.options,
            target: TargetInfo::new(function, cx, phase),
            graph: Graph::new(Ledger::new(function, cx, phase), room),
            entered: Vec::with_capacity(room),
            old_values: seen::old_values(function, phase, cx.is_light()),
            function,
            cfg,
            dominators,
            values,
            inserted: Vec::new(),
            unvisited: Vec::new(),
            extractions: 0,
            has_news: false,
        }
    }

    /// Starts an empty e-graph, in which each value so far is opaque.
    fn forget_classes(&mut self) {
        self.graph = Graph::new(std::mem::take(&mut self.graph.ledger), self.entered.len());
        for value in self.entered.drain(..) {
            self.values[value].class = None;
            self.values[value].reads = None;
        }
    }

    /// For a caller that holds no class.
    pub fn make_room(&mut self) {
        if self.graph.is_full() {
            self.forget_classes();
        }
    }

    /// Starts again with an empty e-graph, on the function as it now is.
    pub fn restart(&mut self) {
        debug_assert!(self.inserted.is_empty(), "an instruction that is in no block would lose its point");
        self.forget_classes();
        count_uses(self.function, &mut self.values);
        for (block, data) in self.function.blocks.iter() {
            for (index, &value) in (0..).zip(data.params.iter().chain(&data.insts)) {
                self.values[value].point = Point { block, position: 2 * index + 1, call_region: 0 };
            }
        }
    }

    /// Makes room in `values` for all that the function has made since the last call.
    pub fn adopt(&mut self, value: Value) -> Value {
        self.values.items.resize(self.function.insts.len(), UNUSED);
        value
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.function.constant(ty, bits);
        self.adopt(value)
    }

    /// A new instruction, which does not count as a use of its operands until it has one itself.
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value], point: Point, origin: Origin) -> Value {
        let value = self.function.make(op, ty, args, origin);
        self.adopt(value);
        self.values[value].point = point;
        value
    }

    /// Makes an instruction just before another. The walk enters it next, as if the input had had it.
    pub fn insert_before(&mut self, old: Value, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.make(op, ty, args, self.values[old].point.before(), self.function[old].origin);
        if ty == Type::VOID {
            // A store is needed without a user, and so are its operands.
            self.count(args, 1, None);
        }
        self.unvisited.push(value);
        value
    }

    /// A value's class, for which it then stands. What has not been entered is opaque.
    pub fn enter(&mut self, value: Value) -> Id {
        self.enter_within(value, MAX_DEFERRED_DEPTH)
    }

    fn enter_within(&mut self, value: Value, depth: u32) -> Id {
        let ValueInfo { class, is_deferred, .. } = self.values[value];
        let class = class.unwrap_or_else(|| {
            let Inst { op, ty, .. } = self.function[value];
            match op {
                Op::Const(bits) => self.graph.constant(ty, bits),
                Op::Bytes(_) if let Some(lanes) = vectors::lanes_of(self.function, value) => {
                    self.graph.vector(ty, lanes)
                }
                Op::Patched(symbol) => self.graph.patched(symbol, ty),
                _ if is_deferred && depth > 0 && op.is_pure() => {
                    let (args, arity) = self.enter_operands(value, depth - 1);
                    self.graph.add_as_it_is(self.graph.node(op, ty, &args[..arity]))
                }
                _ => self.graph.opaque(value, ty),
            }
        });
        self.stand_for(class, value);
        class
    }

    /// The classes of at most three operands, and their number.
    fn enter_operands(&mut self, value: Value, depth: u32) -> ([Id; 3], usize) {
        let mut classes = [Id::default(); 3];
        let arity = self.function[value].args.len();
        for (index, class) in classes[..arity].iter_mut().enumerate() {
            *class = self.enter_within(self.function[value].args[index], depth);
        }
        (classes, arity)
    }

    /// Makes a value the one that extraction borrows for its class.
    pub fn stand_for(&mut self, class: Id, value: Value) {
        if self.values[value].class.replace(class).is_none() {
            self.entered.push(value);
        }
        self.graph.set_value(class, value);
    }

    /// What is known of a value, without entering it.
    pub fn known(&self, value: Value) -> Known {
        let inst = &self.function[value];
        match (inst.op, self.values[value].class) {
            (Op::Const(bits), _) => Known::constant(inst.ty, bits),
            (_, Some(class)) => self.graph.known(class),
            _ => Known::nothing(inst.ty),
        }
    }

    /// What can be stated of an access that starts `start` bytes into another, at this address.
    pub fn piece(&self, whole: Access, start: u32, address: Address) -> Access {
        let access = whole.at_offset(start.into());
        Access { align_log2: access.align_log2.max(address.align_log2(self.function, self.module)), ..access }
    }

    /// Leads each operand past the copies that replaced instructions have left.
    #[inline]
    pub fn resolve_operands(&mut self, value: Value) {
        if self.function[value].args.iter().any(|&arg| matches!(self.function[arg].op, Op::Copy)) {
            self.pass_copies(value);
        }
    }

    fn pass_copies(&mut self, value: Value) {
        self.values[value].has_new_operand = true;
        for index in 0..self.function[value].args.len() {
            self.function[value].args[index] = self.function.resolve(self.function[value].args[index]);
        }
    }

    /// Changes one operand, and the counts with it.
    pub fn set_operand(&mut self, value: Value, index: usize, operand: Value) {
        let old = std::mem::replace(&mut self.function[value].args[index], operand);
        self.values[value].has_new_operand = true;
        self.count(&[operand], 1, None);
        self.count(&[old], -1, None);
    }

    /// Takes out an instruction. Its users, if it has any, get `new`.
    pub fn remove(&mut self, old: Value, new: Option<Value>) {
        let was_opaque = matches!(self.function[old].op, Op::Load(_) | Op::Param) || self.function[old].ty == Type::I1;
        self.has_news |= new.is_some_and(|new| {
            was_opaque && !self.function[new].op.is_int_compare() || self.function[new].op.is_leaf()
        });
        let args = std::mem::take(&mut self.function[old].args);
        self.function[old].op = Op::Undef;
        if let Some(new) = new {
            // The users find the new value through this copy, when their turn comes.
            self.function[old].op = Op::Copy;
            self.function[old].args.push(new);
            self.count(&[new], 1, None);
            self.values[new].uses += std::mem::take(&mut self.values[old].uses).saturating_sub(1);
        }
        self.count(&args, -1, None);
    }

    /// What one instruction costs, without its operands.
    pub fn cost(&self, value: Value) -> i32 {
        let policy = self.target.policy;
        let inst = &self.function[value];
        let operand = |index: usize| &self.function[inst.args[index]];
        (match inst.op {
            Op::Const(bits) => policy.constant_cost(inst.ty, bits),
            Op::Bytes(_) => policy.cost(Op::Splat, inst.ty),
            Op::Store(_) => policy.cost(inst.op, operand(1).ty),
            // These two are part of a load or an address.
            Op::ZExt | Op::SExt if matches!(operand(0).op, Op::Load(_)) => 1,
            Op::PtrAdd if matches!(operand(1).op, Op::Const(bits) if i16::try_from(bits as i64).is_ok()) => 0,
            Op::Load(_) if self.values[value].stalls => policy.cost(inst.op, inst.ty) + policy.stall_cost(),
            op if op.is_leaf() => 0,
            // Without an instruction, each is a dozen.
            op @ (Op::Ctpop | Op::BitReverse) if !self.target.legal.has_op(op, inst.ty) => {
                12 * policy.cost(op, inst.ty)
            }
            // A vector that is yet to be split takes an instruction for each of its registers.
            op if inst.ty.is_vector() && self.target.phase == Phase::Early && op.is_lanewise() => {
                let bits = inst.ty.bits().max(operand(0).ty.bits());
                let is_free = op == Op::SExt && operand(0).ty.lane() == Type::I1;
                if is_free { 1 } else { policy.cost(op, inst.ty) * bits.div_ceil(VECTOR_BITS) }
            }
            op => policy.cost(op, inst.ty),
        }) as i32
    }

    /// Gives each value one use more or less, and so on for the operands of those that revive or die. Gives their cost.
    pub fn count(&mut self, values: &[Value], change: i32, mut undo: Option<&mut Undo>) -> i32 {
        debug_assert!(change.abs() == 1);
        let mut work: SmallVec<[Value; 16]> = SmallVec::from_slice(values);
        let mut cost = 0;
        for _ in 0..MAX_COUNTED + values.len() {
            let Some(value) = work.pop() else { break };
            let inst = &self.function[value];
            if inst.op.is_leaf() {
                // A leaf is made again at each use.
                cost += self.cost(value);
                continue;
            }
            let uses = self.values[value].uses;
            if let Some(undo) = &mut undo {
                undo.push((value, uses));
            }
            self.values[value].uses = uses.saturating_add_signed(change);
            let is_removable = inst.op.is_pure() || matches!(inst.op, Op::Load(access) if access.is_simple());
            let revives_or_dies = uses == u32::from(change < 0);
            if is_removable && revives_or_dies {
                cost += self.cost(value);
                inst.args.iter().for_each(|&arg| work.push(arg));
            }
        }
        cost
    }

    /// Puts the new instructions into their blocks, and sweeps out what is dead.
    pub fn commit(&mut self) {
        let point = |value: Value| self.values[value].point;
        // Both sorts are stable, so instructions at one point keep the order in which they were made.
        crate::ir::sort_by_key(&mut self.inserted, |&value| (point(value).block, point(value).position));
        for new in self.inserted.chunk_by(|&a, &b| point(a).block == point(b).block) {
            let insts = &mut self.function.blocks[point(new[0]).block].insts;
            insts.extend(new);
            insts.sort_by_key(|&value| point(value).position);
        }
        self.inserted.clear();
        prepare::remove_dead_code_in(self.function, self.cfg);
    }
}

/// Forgets all of each value but its uses.
fn count_uses(function: &Function, values: &mut Arena<Value, ValueInfo>) {
    values.items.clear();
    values.items.extend(function.use_counts().items.into_iter().map(|uses| ValueInfo { uses, ..UNUSED }));
}
