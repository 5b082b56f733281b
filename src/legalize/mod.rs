//! Leaves only types and operations that the target can select.
//!
//! A value of a type that no register holds becomes *virtual*: it is in no block, and stands for its parts (see
//! `layout`). Every instruction that this pass makes is itself made legal at once, so an expansion may be written at
//! any type and with any operation: the absolute value of an `i128` is a shift, an exclusive or and a subtraction,
//! which then split into words. Each step leads to simpler operations or types, so the input's size does not decide the
//! depth. Blocks are visited in reverse post-order, where an operand's parts are known before its users.
//!
//! An expansion that is only a shape is a row of a table, which `rules` applies and the prover checks. The Rust here is
//! what goes round a loop over parts or lanes, makes blocks or calls, or lowers something that has no formula to be
//! proven against, as an intrinsic or a float operation's exception flags.

mod atomic;
mod bitcast;
mod bulk;
mod calls;
mod classes;
mod convert;
mod divide;
mod divisors;
mod emit;
mod expand;
mod fixed;
mod formats;
mod idioms;
mod intrinsics;
mod lanes;
mod layout;
mod masked;
mod masks;
mod memory;
mod passing;
mod promote;
mod results;
pub(crate) mod rules;
mod strict;
mod vector;
mod wide;

use fxhash::FxHashMap;

pub(crate) use idioms::Idioms;
pub(crate) use intrinsics::IntrinsicCall;
pub(crate) use lanes::is_run;
pub(crate) use masks::RESIZES_MASK;

use crate::ir::{
    Arena, Args, Block, BlockData, Callee, Cfg, Entity, Function, Inst, Op, Ordering, Origin, Promises, Type, Value,
    verify,
};
use crate::target::{Action, Legal};
use crate::{Context, Error, Result};

/// Products of two such integers still have a type.
const MAX_INTEGER_BITS: u32 = Type::MAX_BITS / 2 / 64 * 64;

/// What a target does with the operations that its table calls `custom`.
pub(crate) trait Expansions {
    /// Rewrites what some of its CPUs can do better than any entry says.
    fn lower_first(&self, _legalizer: &mut Legalizer, _inst: &Inst) -> Option<Value> {
        None
    }

    /// Its `expansion` entries, which are tried next.
    fn rules(&self) -> &'static rules::Rules {
        &rules::Rules { all: &[], of: |_| 0..0 }
    }

    /// What it does with several vector operations at once. A target that has none gets no shared idioms either.
    fn idioms(&self) -> Option<&'static dyn Idioms> {
        None
    }

    /// Makes an instruction that one of those names, in the form that suits the types and the CPU.
    fn emit_instruction(&self, _: &mut Legalizer, _forms: &'static [Option<u16>], _: Type, _: &[Value]) -> Value {
        unreachable!("a target whose expansions name instructions says how they are made")
    }

    /// Rewrites what no such entry can. With `None`, it is treated as if it had no entry.
    fn lower_custom(&self, _legalizer: &mut Legalizer, _inst: &Inst) -> Option<Value> {
        None
    }

    /// The same for a call of an intrinsic, giving its results. The target is asked about those that the table calls
    /// `custom` or an `instruction`, and about every name that neither the table nor `Intrinsic` has.
    fn lower_intrinsic(&self, _legalizer: &mut Legalizer, _call: &IntrinsicCall, _action: Action) -> Option<Args> {
        None
    }
}

pub(crate) struct Legalizer<'a, 'm> {
    pub function: &'a mut Function,
    pub legal: Legal,
    expansions: &'a dyn Expansions,
    cx: &'a mut Context<'m>,
    /// Where new instructions go.
    block: Block,
    origin: Origin,
    /// What each virtual value stands for.
    parts: FxHashMap<Value, Args>,
    /// The results of each call that was replaced.
    results: FxHashMap<Value, Args>,
    /// The type that carries a mask into a block, by the number of its parameter. The first edge decides it.
    mask_carriers: FxHashMap<(Block, usize), Type>,
    /// The vector instructions that were lowered to something else, by their results.
    sources: FxHashMap<Value, Inst>,
    /// The count of the shift that is being lowered, if it is promised to be less than the width.
    small_count: Option<Value>,
    nested_idioms: u32,
    /// The input's use counts, if some instruction will ask.
    uses: Arena<Value, u32>,
    frame_is_unused: Option<bool>,
    returns: results::Returns,
    /// The first refusal. Work goes on with undefined values up to the end of the instruction.
    error: Option<Error>,
}

pub(crate) fn run(function: &mut Function, expansions: &dyn Expansions, cx: &mut Context) -> Result<()> {
    let legal = cx.target.legal(cx.features);
    let is_final = |inst: &Inst| {
        !inst.promises.intersects(Promises::FAST_MATH)
            && !idioms::computes_vector(inst)
            && legal.accepts(function, inst)
    };
    let is_legal = |block: &&BlockData| {
        block.params.iter().all(|&param| legal.holds(function[param].ty))
            && block.insts.iter().all(|&value| is_final(&function[value]))
    };
    // Most functions need no change. In the others, the blocks that have passed here are not looked up again.
    let legal_blocks = function.blocks.items.iter().take_while(is_legal).count();
    if legal_blocks == function.blocks.len() && legal.has_signature(&function.signature) {
        return Ok(());
    }
    let mut counts_uses = false;
    for inst in &function.insts.items {
        // Lanes that are not whole bytes go to and from memory as one integer.
        let bits = if inst.ty.lane_bits().is_multiple_of(8) { inst.ty.lane_bits() } else { inst.ty.bits() };
        if bits > MAX_INTEGER_BITS {
            return Err(Error::limit(format!("`{}` has more than {MAX_INTEGER_BITS} bits", inst.ty)).at(inst.origin));
        }
        counts_uses |= matches!(inst.op, Op::AtomicRmw(..));
    }
    counts_uses |= function.blocks.items.iter().any(|block| bulk::ends_function(function, block));
    let cfg = Cfg::new(function);
    let mut legalizer = Legalizer {
        uses: if counts_uses { function.use_counts() } else { Arena::default() },
        function,
        legal,
        expansions,
        cx,
        block: Function::ENTRY,
        origin: Origin::NONE,
        parts: FxHashMap::default(),
        results: FxHashMap::default(),
        mask_carriers: FxHashMap::default(),
        sources: FxHashMap::default(),
        small_count: None,
        nested_idioms: 0,
        frame_is_unused: None,
        returns: results::Returns::default(),
        error: None,
    };
    for block in legalizer.function.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
        let end = legalizer.function.make(Op::Unreachable, Type::VOID, &[], Origin::NONE);
        let data = &mut legalizer.function.blocks[block];
        data.params = Vec::new();
        data.insts = vec![end];
        data.edges = Default::default();
    }
    legalizer.add_result_pointer();
    cfg.order.iter().try_for_each(|&block| legalizer.rewrite_block(block, block.index() < legal_blocks))?;
    if !legal.has_signature(&legalizer.function.signature) {
        legalizer.legalize_own_signature()?;
    }
    Ok(())
}

impl Legal {
    fn holds(&self, ty: Type) -> bool {
        ty == Type::VOID || self.has_type(ty) || ty == Type::TOKEN
    }

    fn action_of(&self, function: &Function, inst: &Inst) -> Action {
        let operand = |index: usize| inst.args.get(index).map_or(inst.ty, |&arg| function[arg].ty);
        let ty = match inst.op {
            Op::Store(_) | Op::MaskedStore(_) => operand(1),
            op if is_test(op) => operand(0),
            _ => inst.ty,
        };
        self.action(inst.op, ty, if inst.op.access().is_some() { ty } else { operand(0) })
    }

    /// Whether the instruction can stay as it is.
    fn accepts(&self, function: &Function, inst: &Inst) -> bool {
        use Op::*;
        let ty = |index: usize| function[inst.args[index]].ty;
        let holds_operands = || inst.args.iter().all(|&arg| self.holds(function[arg].ty));
        let is_listed = || self.action_of(function, inst) == Action::Legal;
        match inst.op {
            Call(call) | Invoke(call) | AsmGoto(call) => {
                let call = &function.calls[call];
                !call.intrinsic().is_some_and(|intrinsic| self.lowers_intrinsic(intrinsic))
                    && (call.signature.results.len() <= results::MAX_PLAIN_RESULTS
                        || !matches!(call.callee, Callee::Pointer))
                    && call.signature.results.iter().all(|result| self.holds(result.ty))
                    && holds_operands()
            }
            _ if function.is_watched(inst.op) => false,
            PtrAdd | PtrToInt | IntToPtr | AddrSpaceCast => !inst.ty.is_vector(),
            Return => inst.args.len() <= results::MAX_PLAIN_RESULTS && holds_operands(),
            // A switch becomes comparisons, and no target compares single bits.
            Switch(_) => holds_operands() && function[inst.args[0]].ty != Type::I1,
            Result(_) | Opaque | Keep | Patched(_) => self.holds(inst.ty),
            Jump
            | Branch
            | JumpTable(_)
            | IndirectJump
            | Unreachable
            | TlsAddress(_)
            | Machine(_)
            | MachineEffect(_)
            | Fence { .. }
            | LifetimeStart(_)
            | LifetimeEnd(_)
            | Alloca { .. }
            | StackSave
            | StackRestore
            | LandingPad(_) => true,
            Load(access) | Store(access) | AtomicRmw(_, access) | CmpXchg(access) => {
                let ty = if inst.ty == Type::VOID { ty(1) } else { inst.ty };
                let is_aligned = match access.order {
                    Ordering::NotAtomic => self.allows_access(ty, access),
                    _ => access.align() >= ty.bytes().into(),
                };
                is_aligned && is_listed()
            }
            ExtractLane | InsertLane => {
                let lane = inst.args.last().and_then(|&lane| function.as_const(lane));
                lane.is_some_and(|lane| lane < ty(0).lanes().into())
                    && self.holds(inst.ty)
                    && is_listed()
                    && holds_operands()
            }
            // The table goes by one operand, and a vector operation's others may still be masks of `i1` or pointers.
            _ if inst.ty.is_vector() || matches!(inst.op, MaskedStore(_)) => {
                is_listed() && self.holds(inst.ty) && holds_operands()
            }
            _ => is_listed(),
        }
    }
}

/// Whether the operation gives truth values, so that tables name it by its operands' type.
fn is_test(op: Op) -> bool {
    use Op::*;
    op.is_int_compare() || op.is_float_compare() || matches!(op, UAddO | SAddO | USubO | SSubO | UMulO | SMulO)
}

impl Legalizer<'_, '_> {
    fn rewrite_block(&mut self, block: Block, is_legal: bool) -> Result<()> {
        self.block = block;
        let data = &mut self.function.blocks[block];
        let room = Vec::with_capacity(data.insts.len());
        let insts = std::mem::replace(&mut data.insts, room);
        let mut edges = std::mem::take(&mut data.edges);
        let loop_hints = data.loop_hints.take();
        self.split_params(block);
        for value in insts {
            self.origin = self.function[value].origin;
            for index in 0..self.function[value].args.len() {
                self.function[value].args[index] = self.function.resolve(self.function[value].args[index]);
            }
            let op = self.function[value].op;
            if op.is_terminator() {
                edges.iter_mut().for_each(|edge| self.split_edge(edge));
                let data = &mut self.function.blocks[self.block];
                data.edges = std::mem::take(&mut edges);
                data.loop_hints = loop_hints;
            }
            match op {
                Op::Result(index) if let Some(results) = self.results.get(&self.function[value].args[0]) => {
                    self.function.replace(value, results[usize::from(index)]);
                }
                _ if is_legal => self.keep(value),
                _ if let Some(new) = self.relax(value) => self.function.replace(value, new),
                _ if self.may_be_idiom(&self.function[value]) => self.rewrite(value),
                _ if self.legal.accepts(self.function, &self.function[value]) => self.keep(value),
                _ => self.rewrite(value),
            }
            if let Some(error) = self.error.take() {
                return Err(error.at(self.origin));
            }
        }
        Ok(())
    }

    /// Replaces an instruction of the input.
    fn rewrite(&mut self, value: Value) {
        let inst = self.function[value].clone();
        match inst.op {
            Op::Call(call) | Op::Invoke(call) | Op::AsmGoto(call) => {
                let results = self.rewrite_call(&inst, call);
                self.results.insert(value, results);
            }
            Op::Return => self.rewrite_return(&inst),
            Op::Switch(_) => {
                let ty = self.ty(inst.args[0]);
                let carrier = if ty == Type::I1 { Type::I8 } else { self.carrier_type(ty) };
                let key = self.widen(Some(Op::ZExt), inst.args[0], carrier);
                self.op(inst.op, Type::VOID, &[key]);
            }
            Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) => self.lower_bulk(&inst),
            Op::AtomicRmw(_, access)
                if self.legal.action_of(self.function, &inst) == Action::LegalIfUnused
                    && self.uses[value] == 0
                    && access.align() >= inst.ty.bytes().into() =>
            {
                self.keep(value);
            }
            _ => {
                let new = self.emit(inst);
                self.function.replace(value, new);
            }
        }
    }

    /// Appends legal instructions that do what this one does. The value is undefined if it has none.
    fn lower(&mut self, inst: &Inst) -> Value {
        let action = self.legal.action_of(self.function, inst);
        let is_vector = inst.ty.is_vector() || inst.args.iter().any(|&arg| self.ty(arg).is_vector());
        if action == Action::Custom
            && let Some(value) = self
                .expansions
                .lower_first(self, inst)
                .or_else(|| self.apply(self.expansions.rules(), inst, Type::VOID))
                .or_else(|| self.expansions.lower_custom(self, inst))
        {
            return value;
        }
        let lowered = match (inst.op, action) {
            (_, Action::Refuse(message)) => Some(self.refuse(message, inst.ty)),
            (Op::MaskedLoad(access) | Op::MaskedStore(access), _) => Some(self.lower_masked(inst, access)),
            (op, _) if let Some(access) = op.access() => match access.order {
                Ordering::NotAtomic => Some(self.lower_access(inst, access)),
                _ => self.lower_atomic(inst, access),
            },
            (Op::Bitcast, _) => Some(self.lower_bitcast(inst.args[0], inst.ty)),
            (Op::Opaque | Op::Keep, _) => {
                let registers = self.flatten(inst.args[0]).into_iter();
                let hidden: Args = registers.map(|register| self.unary(inst.op, register)).collect();
                Some(self.unflatten(inst.ty, &mut hidden.into_iter()))
            }
            (_, Action::Promote(lane)) => self.promote(inst, lane),
            _ if is_vector => Some(self.lower_vector(inst, action)),
            (_, Action::Library(name)) => self.divide_cheaply(inst).or_else(|| Some(self.call_library(inst, name))),
            _ => self.lower_scalar(inst),
        };
        lowered.unwrap_or_else(|| {
            let ty = inst.args.last().map_or(inst.ty, |&arg| self.ty(arg));
            self.refuse(&format!("this target has no `{}` for `{ty}`", verify::op_name(inst.op)), inst.ty)
        })
    }

    fn lower_scalar(&mut self, inst: &Inst) -> Option<Value> {
        let from = self.ty(*inst.args.last()?);
        if inst.ty.is_float() || from.is_float() {
            return self.expand(inst);
        }
        if matches!(inst.op, Op::Trunc | Op::ZExt | Op::SExt) {
            return self.lower_resize(inst);
        }
        match self.layout(from) {
            layout::Layout::Carried(carrier) => self.promote(inst, carrier),
            layout::Layout::Parts { .. } => self.split_integer(inst).or_else(|| self.expand(inst)),
            _ => self.expand(inst),
        }
    }
}
