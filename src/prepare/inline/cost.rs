//! Whether inlining a call pays.
//!
//! The cost is about the number of instructions by which the caller grows. It counts only what would be left of the
//! callee at this very call: constant arguments fold its branches, and a slot whose address it only accesses will be
//! promoted. How much cost is accepted depends on how often the call runs.

use std::sync::OnceLock;

use super::fit;
use crate::ir::{Arena, Attributes, Block, Cfg, Function, Intrinsic, Op, Value, eval};
use crate::prepare::calls::{pad_of, resumed};
use crate::prepare::edge_taken;
use crate::target::Inline;

/// The cost that leaves the caller about as large as it was.
const NEUTRAL: i32 = 1 - CALL;
/// The cost that is accepted for a callee that stays for others to call, for any other, and for one with `inlinehint`.
const EXPORTED: i32 = NEUTRAL;
const PLAIN: i32 = 24;
const HINTED: i32 = 65;
/// The same where a program may count on it, which is somewhat more than clang accepts.
const EXPECTED: i32 = 70;
/// What is accepted beyond that in a loop, for the first kind and for the others.
const EXPORTED_IN_LOOP: i32 = 12;
const IN_LOOP: i32 = 40;
/// The most that the calls of one function share of that, or a helper of many loops would be copied into them all.
const IN_ALL_LOOPS: u32 = 120;
/// What is accepted for each call through a pointer that becomes direct.
const DIRECT_CALL: i32 = 20;
/// The most that is accepted for a call that runs less than once in fifty calls of its function.
const SELDOM: i32 = 6;
const SELDOM_FREQUENCY: f32 = 0.02;
/// Below this frequency lie the paths that end in an error, or that the input calls unlikely.
const COLD_FREQUENCY: f32 = 0.001;
/// The cost of a call beyond its operands: it takes time, and makes values move to other registers.
const CALL: i32 = 5;
/// What a function of its own takes beyond its body: a prologue, an epilogue and padding.
const FUNCTION: i32 = 3;
/// A callee of more instructions is not inlined even at its last call.
pub(super) const MAX_LENGTH: usize = 2000;
/// One of more is taken at its full cost, which bounds the work for a call.
const MAX_ESTIMATED: usize = 600;
/// The most bytes that we choose to add to a frame. The caller may be recursive.
const MAX_FRAME: u64 = 1024;

/// A call that could be inlined.
pub(super) struct Site<'a> {
    pub caller: &'a Function,
    pub value: Value,
    /// How often it runs for each call of the caller. That is dear to find out, and often not needed.
    pub frequency: &'a dyn Fn() -> f32,
    /// False only if it is in no loop, which is quicker to tell.
    pub may_repeat: &'a dyn Fn() -> bool,
    /// How many calls the callee has, and whether it goes once they are all inlined.
    pub calls: u32,
    pub is_removable: bool,
    pub is_exported: bool,
    /// Whether the program may count on a C compiler's inlining it, if it is small.
    pub is_expected: bool,
}

/// What is kept of a function that can be inlined.
pub(super) struct Candidate {
    /// The number of instructions to copy.
    pub length: usize,
    pub counts_on_inlining: bool,
    /// The cost if nothing is known of the arguments.
    full: Cost,
    /// Worked out for the first estimate.
    shape: OnceLock<Shape>,
}

struct Shape {
    /// The blocks in reverse post-order.
    order: Vec<Block>,
    /// Whether each has an edge into it from one that is not earlier.
    looping: Arena<Block, bool>,
}

impl Shape {
    fn of(function: &Function) -> Shape {
        let cfg = Cfg::new(function);
        let is_looping = |block| cfg.incoming(block).last().is_some_and(|&(from, _)| cfg.rank(from) >= cfg.rank(block));
        Shape { looping: function.blocks.keys().map(is_looping).collect(), order: cfg.order }
    }
}

/// The cost of code, in its parts.
#[derive(Clone, Copy, Default)]
struct Cost {
    instructions: i32,
    calls: i32,
    /// How many of the instructions lie on the way to an error. They take room, but no time and no registers.
    cold: i32,
}

impl Cost {
    fn add(&mut self, other: Cost, is_cold: bool) {
        if is_cold {
            self.instructions += other.for_size();
            self.cold += other.for_size();
        } else {
            self.instructions += other.instructions;
            self.calls += other.calls;
        }
    }

    fn for_speed(self) -> i32 {
        self.instructions - self.cold / 2 + CALL * self.calls
    }

    fn for_size(self) -> i32 {
        self.instructions + self.calls
    }
}

fn ends_in_error(function: &Function, block: Block) -> bool {
    block != Function::ENTRY
        && (function[function.terminator(block)].op == Op::Unreachable || pad_of(function, block).is_some())
}

fn cost_of(function: &Function, value: Value) -> Cost {
    let inst = &function[value];
    let constant = |index: usize| function.as_const(inst.args[index]);
    let instructions = match inst.op {
        Op::Result(_) | Op::LifetimeStart(_) | Op::LifetimeEnd(_) | Op::Jump | Op::Return | Op::Unreachable => 0,
        Op::Trunc | Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Freeze => 0,
        // These are likely to become part of an address.
        Op::PtrAdd if constant(1).is_some() => 0,
        Op::Shl if constant(1).is_some_and(|count| count <= 3) => 0,
        Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) => constant(2).map_or(4, |bytes| 2 + bytes.min(64) as i32 / 32),
        Op::Switch(cases) => 2 + function.cases[cases].len().min(MAX_LENGTH) as i32,
        Op::Call(_) if resumed(function, value).is_some() => 1,
        Op::Call(call) | Op::Invoke(call) if function.calls[call].intrinsic().is_none() => {
            return Cost { instructions: inst.args.len() as i32, calls: 1, cold: 0 };
        }
        _ => 1,
    };
    Cost { instructions, ..Cost::default() }
}

impl Candidate {
    pub fn of(function: &Function, policy: Inline, counts_on_inlining: bool) -> Option<Candidate> {
        let length = super::length(function);
        let frame = function.slots.items.iter().fold(0, |bytes, slot| slot.size.saturating_add(bytes));
        if policy == Inline::Always {
            return fit::is_movable(function).then(|| Candidate {
                length,
                counts_on_inlining,
                full: Cost::default(),
                shape: OnceLock::new(),
            });
        }
        if length > MAX_LENGTH || frame > MAX_FRAME || !fit::is_movable(function) {
            return None;
        }
        let mut full = Cost::default();
        for block in function.blocks.keys() {
            let is_cold = ends_in_error(function, block);
            function.blocks[block].insts.iter().for_each(|&value| full.add(cost_of(function, value), is_cold));
        }
        Some(Candidate { length, counts_on_inlining, full, shape: OnceLock::new() })
    }

    pub fn pays(&self, callee: &Function, site: &Site) -> bool {
        let caller = site.caller;
        let call = cost_of(caller, site.value);
        let wants_size = caller.attributes.contains(Attributes::OPT_SIZE);
        let stated = caller[site.value].op.call().map_or(Attributes::empty(), |call| caller.calls[call].attributes);
        let is_marked_cold = (stated | callee.attributes).contains(Attributes::COLD);
        let weigh = if wants_size { Cost::for_size } else { Cost::for_speed };
        if self.full.for_size() <= call.for_size() && !is_marked_cold {
            return true;
        }
        // If all calls go, so does the callee. But cold code is better kept out of its caller, which may yet be inlined.
        if site.is_removable
            && i64::from(self.full.for_size() - call.for_size()) * i64::from(site.calls)
                <= i64::from(self.full.for_size() + FUNCTION)
            && (wants_size || !is_marked_cold && (site.frequency)() >= COLD_FREQUENCY)
        {
            return true;
        }
        if site.is_expected
            && !wants_size
            && !is_marked_cold
            && self.estimate(callee, site, weigh, weigh(call) + EXPECTED).is_some()
        {
            return true;
        }
        let usual = if wants_size {
            0
        } else if is_marked_cold {
            return false;
        } else if callee.attributes.contains(Attributes::INLINE_HINT) {
            HINTED
        } else if site.is_exported {
            EXPORTED
        } else {
            PLAIN
        };
        let bonus = if site.is_exported { EXPORTED_IN_LOOP } else { IN_LOOP };
        let in_loop = if wants_size { 0 } else { bonus.min((IN_ALL_LOOPS / site.calls.max(1)) as i32) };
        let Some(left) = self.estimate(callee, site, weigh, weigh(call) + usual + in_loop) else { return false };
        let cost = left - weigh(call);
        if cost <= NEUTRAL {
            return true;
        }
        if cost > usual && !(site.may_repeat)() {
            return false;
        }
        let accepted = match (site.frequency)() {
            frequency if frequency < COLD_FREQUENCY && !wants_size => NEUTRAL,
            frequency if frequency < SELDOM_FREQUENCY => usual.min(SELDOM),
            frequency if frequency > 1.5 => usual + in_loop,
            _ => usual,
        };
        cost <= accepted
    }

    /// The cost of what would be left of the callee, unless that is over `limit`.
    fn estimate(&self, callee: &Function, site: &Site, weigh: fn(Cost) -> i32, limit: i32) -> Option<i32> {
        let params = callee.blocks[Function::ENTRY].params.iter();
        let args = params.zip(&site.caller[site.value].args).enumerate();
        let mut facts = args
            .filter_map(|(index, (&param, &arg))| Some((param, Fact::of_argument(site.caller, arg, index)?)))
            .peekable();
        if self.length > MAX_ESTIMATED || facts.peek().is_none() {
            return Some(weigh(self.full)).filter(|&cost| cost <= limit);
        }
        let mut known = Arena::filled(callee.insts.len(), None);
        facts.for_each(|(param, fact)| known[param] = Some(fact));
        let mut estimate = Estimate {
            callee,
            known,
            saved: vec![Some(0); callee.signature.params.len()],
            reached: Arena::filled(callee.blocks.len(), false),
            cost: Cost::default(),
        };
        estimate.reached[Function::ENTRY] = true;
        let Shape { order, looping } = self.shape.get_or_init(|| Shape::of(callee));
        for &block in order {
            if estimate.reached[block] {
                estimate.block(block, looping);
            }
            if weigh(estimate.cost) > limit + DIRECT_CALL {
                return None;
            }
        }
        Some(weigh(estimate.cost)).filter(|&cost| cost <= limit)
    }
}

/// What is known of one of the callee's values at a call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fact {
    Constant(u64),
    /// The address of a symbol.
    Symbol,
    /// A fixed place in the caller's slot, which the argument with this number points into.
    InSlot(usize),
}

impl Fact {
    fn of_argument(caller: &Function, arg: Value, index: usize) -> Option<Fact> {
        let inst = &caller[arg];
        match inst.op {
            Op::Const(bits) => Some(Fact::Constant(bits)),
            Op::Symbol(_) => Some(Fact::Symbol),
            Op::Slot(_) => Some(Fact::InSlot(index)),
            Op::PtrAdd if matches!(caller[inst.args[0]].op, Op::Slot(_)) => {
                caller.as_const(inst.args[1]).map(|_| Fact::InSlot(index))
            }
            _ => None,
        }
    }
}

/// A walk through the blocks that one call can reach. It only guides a choice, so it need not be exact.
struct Estimate<'a> {
    callee: &'a Function,
    known: Arena<Value, Option<Fact>>,
    /// For each argument, what its slot's accesses would have cost; `None` once the address has escaped.
    saved: Vec<Option<i32>>,
    reached: Arena<Block, bool>,
    cost: Cost,
}

impl Estimate<'_> {
    fn fact(&self, value: Value) -> Option<Fact> {
        match self.callee[value].op {
            Op::Const(bits) => Some(Fact::Constant(bits)),
            _ => self.known[value],
        }
    }

    fn constant(&self, value: Value) -> Option<u64> {
        if let Fact::Constant(bits) = self.fact(value)? { Some(bits) } else { None }
    }

    fn block(&mut self, block: Block, looping: &Arena<Block, bool>) {
        let callee = self.callee;
        let data = &callee.blocks[block];
        let is_cold = ends_in_error(callee, block);
        let last = &callee[callee.terminator(block)];
        for &value in &data.insts {
            if !self.vanishes(value) {
                self.cost.add(cost_of(callee, value), is_cold);
                callee[value].args.iter().for_each(|&arg| self.escape(arg));
            }
        }
        let taken = last.args.first().and_then(|&key| edge_taken(callee, last.op, self.constant(key)?));
        for (_, edge) in data.edges.iter().enumerate().filter(|&(index, _)| taken.is_none_or(|taken| taken == index)) {
            let is_first = !std::mem::replace(&mut self.reached[edge.to], true);
            for (&param, &arg) in callee.blocks[edge.to].params.iter().zip(&edge.args) {
                self.escape(arg);
                match self.constant(arg).map(Fact::Constant) {
                    Some(fact) if is_first && !looping[edge.to] => self.known[param] = Some(fact),
                    fact if fact == self.fact(param) => {}
                    _ => self.known[param] = None,
                }
            }
        }
    }

    /// If the value leads into a slot, that slot stays in memory after all.
    fn escape(&mut self, value: Value) {
        if let Some(Fact::InSlot(index)) = self.fact(value) {
            self.cost.instructions += self.saved[index].take().unwrap_or(0);
        }
    }

    /// Whether an access is to a slot that can still be promoted, which is then credited with it.
    fn is_promoted(&mut self, address: Value) -> bool {
        let Some(Fact::InSlot(index)) = self.fact(address) else { return false };
        self.saved[index].as_mut().map(|saved| *saved += 1).is_some()
    }

    /// Whether the instruction costs nothing at this call. Notes what is known of its value.
    fn vanishes(&mut self, value: Value) -> bool {
        let callee = self.callee;
        let inst = &callee[value];
        let Some(&first) = inst.args.first() else { return false };
        let fact = match inst.op {
            Op::Branch | Op::Switch(_) => return self.constant(first).is_some(),
            Op::Load(_) => return self.is_promoted(first),
            Op::Store(_) => {
                self.escape(inst.args[1]);
                return self.is_promoted(first);
            }
            Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) if self.constant(inst.args[2]).is_some() => {
                // The other side still has to be read or written.
                self.cost.instructions += 1;
                return self.is_promoted(first) | self.is_promoted(inst.args[1]);
            }
            Op::Call(_) | Op::Invoke(_) => {
                if inst.args.last().and_then(|&address| self.fact(address)) == Some(Fact::Symbol)
                    && callee.intrinsic(value).is_none()
                {
                    self.cost.instructions -= DIRECT_CALL;
                }
                return callee.intrinsic(value) == Some(Intrinsic::IsConstant);
            }
            Op::Result(0) if callee.intrinsic(first) == Some(Intrinsic::IsConstant) => {
                Some(Fact::Constant(callee[first].args.iter().all(|&arg| self.constant(arg).is_some()).into()))
            }
            Op::PtrAdd if self.constant(inst.args[1]).is_some() => {
                self.fact(first).filter(|fact| matches!(fact, Fact::InSlot(_)))
            }
            Op::Eq | Op::Ne if matches!(self.fact(first), Some(Fact::Symbol | Fact::InSlot(_))) => {
                (self.constant(inst.args[1]) == Some(0)).then_some(Fact::Constant((inst.op == Op::Ne).into()))
            }
            Op::Select if let Some(truth) = self.constant(first) => {
                self.known[value] = self.fact(inst.args[if truth != 0 { 1 } else { 2 }]);
                return true;
            }
            op if op.is_pure() && self.constant(first).is_some() => {
                let args: Option<smallvec::SmallVec<[u64; 3]>> =
                    inst.args.iter().map(|&arg| self.constant(arg)).collect();
                args.and_then(|args| eval::fold_scalar(callee, value, &args)).map(Fact::Constant)
            }
            _ => None,
        };
        self.known[value] = fact;
        fact.is_some()
    }
}
