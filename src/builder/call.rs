//! Calls.

use std::sync::Arc;

use super::{Attribute, Builder, NO_VALUE};
use crate::ir::{
    self, Args, Attributes, Block, Bundle, CallDetails, CallId, Callee, Edge, InlineAsm, Intrinsic, Op, Param,
    Signature, SymbolId, SymbolKind, Tail, Type, Value,
};
use crate::{Error, Result};

#[derive(Clone, Debug)]
enum Target {
    Symbol(SymbolId),
    Address(Value, Arc<Signature>),
    /// The arguments give the parameters; these are the results.
    Special(Callee, Vec<Type>),
}

/// A call, where the plain [`Builder::call`] does not do.
#[derive(Clone, Debug)]
#[must_use]
pub struct Call {
    target: Target,
    attributes: Attributes,
    tail: Tail,
    /// The blocks where it may go on, other than after it.
    exits: Vec<Block>,
    op: fn(CallId) -> Op,
    bundles: Vec<(Bundle, Vec<Value>)>,
    details: Option<Box<CallDetails>>,
}

impl Call {
    fn to(target: Target) -> Call {
        Call {
            target,
            attributes: Attributes::empty(),
            tail: Tail::No,
            exits: Vec::new(),
            op: Op::Call,
            bundles: Vec::new(),
            details: None,
        }
    }

    /// Of a declared function.
    pub fn direct(function: SymbolId) -> Call {
        Call::to(Target::Symbol(function))
    }

    /// Of the function at an address.
    pub fn indirect(address: Value, signature: &Signature) -> Call {
        Call::to(Target::Address(address, Arc::new(signature.clone())))
    }

    /// Of an intrinsic, by LLVM's name: `llvm.sin.f64`, `llvm.vector.reduce.add.v4i32`.
    ///
    /// Methods of the builder stand for the intrinsics of memory, overflow and lifetimes, and [`Builder::promise`] and
    /// weights for those that only inform an optimizer.
    pub fn intrinsic(name: &str, results: &[Type]) -> Call {
        let callee = Callee::Intrinsic(Intrinsic::named(name), name.into());
        Call::to(Target::Special(callee, results.to_vec())).attribute(Attribute::NoUnwind)
    }

    /// The trap that takes an `i8` code. A function may have many, so its name is not looked up each time.
    pub(super) fn coded_trap() -> Call {
        let callee = Callee::Intrinsic(Intrinsic::Ubsantrap, "llvm.ubsantrap".into());
        Call::to(Target::Special(callee, Vec::new())).attribute(Attribute::NoUnwind).attribute(Attribute::NoReturn)
    }

    /// Of inline assembly, with LLVM's syntax for templates and constraints. It is taken to have side effects.
    pub fn assembly(template: &str, constraints: &str, results: &[Type]) -> Call {
        let template = template.to_owned();
        let constraints = constraints.to_owned();
        let asm = InlineAsm { template, constraints, side_effects: true, align_stack: false, intel_syntax: false };
        Call::to(Target::Special(Callee::Asm(Arc::new(asm)), results.to_vec())).attribute(Attribute::NoUnwind)
    }

    /// States something of this call alone.
    pub fn attribute(mut self, attribute: Attribute) -> Call {
        self.attributes |= attribute.flags();
        self
    }

    /// Promises that the callee touches none of the caller's slots, so that a call before `ret` may become a jump.
    pub fn tail(self) -> Call {
        Call { tail: Tail::May, ..self }
    }

    /// Like [`tail`](Self::tail), but the call must become a jump, or compiling fails. Return its results next.
    pub fn must_tail(self) -> Call {
        Call { tail: Tail::Must, ..self }
    }

    /// An exception goes to this block, which opens with [`Builder::landing_pad`]. After the call, the builder is in a new block.
    pub fn unwind_to(self, landing_pad: Block) -> Call {
        Call { exits: vec![landing_pad], op: Op::Invoke, ..self }
    }

    /// The inline assembly may jump to these blocks, each of which has a `!i` constraint. Its results can be used only
    /// where it falls through, and the builder is in a new block there.
    pub fn may_jump_to(self, blocks: &[Block]) -> Call {
        Call { exits: blocks.to_vec(), op: Op::AsmGoto, ..self }
    }

    /// The inline assembly is in Intel's syntax, not AT&T's.
    pub fn intel_syntax(self) -> Call {
        self.change_assembly(|asm| asm.intel_syntax = true)
    }

    /// The inline assembly does nothing but what its constraints say. With [`Attribute::Pure`] too, it is dropped if
    /// its results are unused.
    pub fn no_side_effects(self) -> Call {
        self.change_assembly(|asm| asm.side_effects = false)
    }

    /// The inline assembly needs the stack aligned as for a call.
    pub fn align_stack(self) -> Call {
        self.change_assembly(|asm| asm.align_stack = true)
    }

    fn change_assembly(mut self, change: impl FnOnce(&mut InlineAsm)) -> Call {
        if let Target::Special(Callee::Asm(asm), _) = &mut self.target {
            change(Arc::make_mut(asm));
        }
        self
    }

    /// The inline assembly's argument with this index has a `*` constraint, and points at this many bytes. If the
    /// constraints allow a register in place of memory, give this for every such argument.
    pub fn memory_operand(mut self, index: u32, bytes: u64) -> Call {
        let sizes = &mut self.details.get_or_insert_default().pointee_sizes;
        sizes.retain(|&(known, _)| known != index);
        sizes.insert(sizes.partition_point(|&(known, _)| known < index), (index, bytes));
        self
    }

    fn bundle(mut self, bundle: Bundle, values: &[Value]) -> Call {
        self.bundles.retain(|&(known, _)| known != bundle);
        self.bundles.push((bundle, values.to_vec()));
        self
    }

    /// Records where these values are in the safepoint's stack map.
    pub fn deopt(self, values: &[Value]) -> Call {
        self.bundle(Bundle::Deopt, values)
    }

    /// The callee is code that the collector does not know, which bit 0 of the safepoint's flags then says. The values
    /// are those of LLVM's `gc-transition` bundle, and need no code on x86-64.
    pub fn gc_transition(self, values: &[Value]) -> Call {
        self.bundle(Bundle::GcTransition, values)
    }

    /// Lists these slots among the [`regions`](crate::gc::Record::regions) of the safepoint's record, for a runtime that
    /// knows their layout.
    pub fn gc_regions(self, slots: &[Value]) -> Call {
        self.bundle(Bundle::GcLive, slots)
    }

    /// The number by which the safepoint's record is known.
    pub fn statepoint_id(mut self, id: u64) -> Call {
        self.details.get_or_insert_default().statepoint_id = Some(id);
        self
    }

    /// Leaves this many bytes of no-ops in place of a safepoint's call, to be filled later.
    pub fn patch_bytes(mut self, bytes: u32) -> Call {
        self.details.get_or_insert_default().patch_bytes = bytes;
        self
    }
}

/// Calls. The arguments of a variadic function may go on past its parameters.
impl Builder<'_> {
    /// Calls a declared function, and gives its first result. If it has none, what this gives cannot be used.
    #[track_caller]
    pub fn call(&mut self, function: SymbolId, args: &[Value]) -> Value {
        self.call_with(Call::direct(function), args)
    }

    /// Makes any call, and gives its first result, as [`call`](Self::call) does.
    #[track_caller]
    pub fn call_with(&mut self, call: Call, args: &[Value]) -> Value {
        self.call_for_all(call, args).first().copied().unwrap_or(NO_VALUE)
    }

    /// Makes any call, and gives all its results; after a misuse, perhaps none.
    #[track_caller]
    pub fn call_for_all(&mut self, call: Call, args: &[Value]) -> Vec<Value> {
        self.are_values("call", args);
        if let Target::Special(Callee::Intrinsic(intrinsic, _), results) = &call.target
            && let (Some((op, count)), &[ty]) = (intrinsic.operation(), &results[..])
        {
            // An operation has no use for these, but they must still be this function's.
            for (_, values) in &call.bundles {
                self.are_values("call", values);
            }
            for &exit in &call.exits {
                self.is_destination("call", exit);
            }
            // LLVM gives a few of them a flag as well, which only informs an optimizer.
            let has_flag = matches!(op, Op::Ctlz | Op::Cttz | Op::Abs) && args.len() == count + 1;
            return vec![self.op("call", op, ty, &args[..args.len() - usize::from(has_flag)])];
        }
        let resolved = self.resolve(call.target, args);
        let Some((mut site, address)) = self.accept("call", resolved) else { return Vec::new() };
        site.attributes |= call.attributes;
        site.tail = call.tail;
        site.details = call.details;
        let mut operands = Args::from_slice(args);
        for (bundle, values) in call.bundles {
            site.details.get_or_insert_default().bundles.push((bundle, values.len() as u32));
            site.attributes -= Attributes::MEMORY;
            operands.extend(values);
        }
        operands.extend(address);
        let results = site.signature.results.clone();
        let id = self.function.calls.push(site);
        let value = Value(self.function.insts.len() as u32);
        match (call.op)(id) {
            op if op.is_terminator() => {
                let after = self.block();
                let edges: Vec<Edge> = [after].into_iter().chain(call.exits).map(|to| Edge::new(to, &[])).collect();
                self.terminate("call", op, &operands, edges);
                self.block = self.tag.index(after);
            }
            op => _ = self.op("call", op, Type::VOID, &operands),
        }
        let taken = self.make("call", &[], |at, _| {
            let take = |(index, result): (u16, &Param)| at.op(Op::Result(index), result.ty, &[value]);
            (0..=u16::MAX).zip(&results).map(take).collect::<Args>()
        });
        match taken {
            Some(taken) => taken.into_iter().map(|result| self.tag.handle(result)).collect(),
            None => vec![NO_VALUE; results.len()],
        }
    }

    /// The call site, and the callee's address if it has one.
    fn resolve(&mut self, target: Target, args: &[Value]) -> Result<(ir::Call, Option<Value>)> {
        let (address, mut signature, attributes) = match target {
            Target::Special(Callee::Intrinsic(_, name), _) if !name.starts_with("llvm.") => {
                return Err(Error::invalid(format!(
                    "the name of an intrinsic starts with `llvm.`, and `{name}` does not"
                )));
            }
            Target::Special(callee, results) => {
                let signature =
                    Signature::new(&args.iter().map(|&arg| self.type_of(arg)).collect::<Vec<_>>(), &results);
                ir::verify::signature(&signature)?;
                return Ok((ir::Call::new(callee, Arc::new(signature)), None));
            }
            Target::Address(address, signature) => (address, signature, Attributes::empty()),
            Target::Symbol(handle) => {
                let id = self.module.index(handle)?;
                let SymbolKind::Function { signature, attributes, .. } = self.module.symbols[id].kind.clone() else {
                    return Err(Error::invalid("that symbol is no function; call its address with `Call::indirect`"));
                };
                (self.leaf(Op::Symbol(id), Type::PTR), signature, attributes)
            }
        };
        if let Some(extra @ [_, ..]) = args.get(signature.params.len()..)
            && signature.fixed_params.is_some()
        {
            Arc::make_mut(&mut signature).params.extend(extra.iter().map(|&arg| Param::new(self.type_of(arg))));
        }
        Ok((ir::Call { attributes, ..ir::Call::new(Callee::Pointer, signature) }, Some(address)))
    }
}
