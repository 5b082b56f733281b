//! Calls, and the operations that are written as calls.

use std::fmt::Display;

use super::body::Body;
use super::constant::{Escaped, Name};
use super::{attributes, list, put};
use crate::ir::intrinsics::mangled;
use crate::ir::{Attributes, Block, Bundle, Call, CallId, Callee, Intrinsic, Op, Promises, Tail, Type, Value};

/// The metadata arguments of a call, which only the constrained intrinsics have.
fn constraints(call: &Call) -> Vec<String> {
    let Some(kind) = call.constrained() else { return Vec::new() };
    let predicate = call.details.as_ref().and_then(|details| details.predicate);
    let predicate = predicate.map(|op| format!("{op:?}")[1..].to_ascii_lowercase());
    let mode = kind.rounds.then(|| "round.dynamic".to_owned());
    predicate.into_iter().chain(mode).chain(["fpexcept.strict".to_owned()]).collect()
}

impl Body<'_, '_> {
    /// A call of `llvm.STEM.TYPES`. Each argument is its type, then the rest of its text.
    fn intrinsic(&mut self, stem: &str, types: &[Type], result: impl Display, args: &[(Type, String)]) -> String {
        let name = types.iter().fold(format!("llvm.{stem}"), |name, &ty| format!("{name}.{}", mangled(ty)));
        let call = format!("call {result} @{name}({})", list(args.iter().map(|(ty, rest)| format!("{ty} {rest}"))));
        let declare = |name: &String| format!("{result} @{name}({})", list(args.iter().map(|(ty, _)| ty)));
        self.printer.needed.entry(name).or_insert_with_key(declare);
        call
    }

    pub fn signalling_comparison(&mut self, predicate: &str, [a, b]: [Value; 2]) -> String {
        let ty = self.function[a].ty;
        let name = format!("llvm.experimental.constrained.fcmps.{}", mangled(ty));
        let head = format!("{} @{name}", ty.with_lane(Type::I1));
        self.printer.needed.insert(name, format!("{head}({ty}, {ty}, metadata, metadata)"));
        let metadata = format!(r#"metadata !"{predicate}", metadata !"fpexcept.strict""#);
        format!("call {head}({}, {}, {metadata}) strictfp", self.typed(a), self.typed(b))
    }

    /// A mask as an argument of `i1` lanes.
    fn mask(&mut self, mask: Value) -> (Type, String) {
        let ty = self.function[mask].ty.with_lane(Type::I1);
        (ty, self.condition(mask).split_off(format!("{ty} ").len()))
    }

    pub fn as_intrinsic(&mut self) -> String {
        use Op::*;
        let inst = &self.function[self.current];
        let op = inst.op;
        let ty = inst.ty;
        let mut args: Vec<_> = inst.args.iter().map(|&arg| (self.function[arg].ty, self.name(arg))).collect();
        let mut types: Vec<_> = args.first().map_or(vec![ty], |first| vec![first.0]);
        let mut align = |index: usize, log2: u8| args[index].1.insert_str(0, &format!("align {} ", 1u64 << log2));
        let stem = match op {
            RotL | RotR => {
                args.insert(0, args[0].clone());
                Intrinsic::Operation(if op == RotL { FShl } else { FShr }, 3).stem()
            }
            _ if let Some(intrinsic @ Intrinsic::WithOverflow(..)) = Intrinsic::of_op(op) => {
                let pair = format!("{{ {}, {ty} }}", types[0]);
                let call = self.intrinsic(&intrinsic.stem(), &types, &pair, &args);
                return format!("extractvalue {pair} {}, 1", self.helper(call));
            }
            MemCopy(bulk) | MemMove(bulk) | MemSet(bulk) => {
                align(0, bulk.to_align_log2);
                if !matches!(op, MemSet(_)) {
                    align(1, bulk.from_align_log2);
                    types.push(args[1].0);
                }
                types.push(Type::I64);
                args.push((Type::I1, bulk.volatile.to_string()));
                match op {
                    MemCopy(_) if bulk.inline => Intrinsic::MemcpyInline.stem(),
                    MemSet(_) if bulk.inline => Intrinsic::MemsetInline.stem(),
                    MemCopy(_) => Intrinsic::Memcpy.stem(),
                    MemSet(_) => Intrinsic::Memset.stem(),
                    _ => Intrinsic::Memmove.stem(),
                }
            }
            MaskedLoad(access) => {
                align(0, access.align_log2);
                args[1] = self.mask(inst.args[1]);
                types.insert(0, ty);
                Intrinsic::MaskedLoad.stem()
            }
            MaskedStore(access) => {
                align(0, access.align_log2);
                args[2] = self.mask(inst.args[2]);
                args.swap(0, 1);
                types.insert(0, args[0].0);
                Intrinsic::MaskedStore.stem()
            }
            LifetimeStart(slot) | LifetimeEnd(slot) => {
                types = vec![Type::PTR];
                args = vec![(Type::PTR, format!("%s{}", slot.0))];
                if matches!(op, LifetimeStart(_)) { Intrinsic::LifetimeStart } else { Intrinsic::LifetimeEnd }.stem()
            }
            TlsAddress(symbol) | Patched(symbol) => {
                args.push((
                    Type::pointer(self.printer.module.symbols[symbol].address_space),
                    self.printer.symbol(symbol),
                ));
                if matches!(op, Patched(_)) { "chainsel.patched" } else { "threadlocal.address" }.to_owned()
            }
            Machine(row) | MachineEffect(row) => {
                types = args.iter().map(|arg| arg.0).chain([ty]).filter(|&ty| ty != Type::VOID).collect();
                format!("chainsel.machine.{row}")
            }
            _ => {
                match op {
                    Ctlz | Cttz | Abs => {
                        args.push((Type::I1, (op != Abs && inst.promises.contains(Promises::NON_ZERO)).to_string()))
                    }
                    FpToSiSat | FpToUiSat => types.insert(0, ty),
                    _ => {}
                }
                Intrinsic::of_op(op).map_or_else(|| format!("chainsel.{op:?}"), Intrinsic::stem)
            }
        };
        self.intrinsic(&stem, &types, ty, &args)
    }

    fn callee(&mut self, call: &Call) -> String {
        match &call.callee {
            Callee::Pointer => {
                self.function[self.current].args.last().map_or(String::new(), |&address| self.name(address))
            }
            Callee::Intrinsic(_, name) => {
                let spelled = format!("@{}", Name(name.as_bytes()));
                let declare = || {
                    let head = attributes::function_type(&call.signature).replacen(" (", &format!(" {spelled}("), 1);
                    let metadata = ", metadata".repeat(constraints(call).len());
                    format!("{}{metadata})", head.strip_suffix(')').unwrap_or(&head))
                };
                self.printer.needed.entry(name.to_string()).or_insert_with(declare);
                spelled
            }
            Callee::Asm(asm) => {
                let flags = [
                    (asm.side_effects, " sideeffect"),
                    (asm.align_stack, " alignstack"),
                    (asm.intel_syntax, " inteldialect"),
                ];
                let flags: String = flags.iter().filter(|(set, _)| *set).map(|(_, word)| *word).collect();
                format!(
                    "asm{flags} \"{}\", \"{}\"",
                    Escaped(asm.template.as_bytes()),
                    Escaped(asm.constraints.as_bytes())
                )
            }
        }
    }

    pub fn call(&mut self, block: Block, id: CallId) -> String {
        let inst = &self.function[self.current];
        let call = &self.function.calls[id];
        let signature = &*call.signature;
        let details = call.details.as_deref().cloned().unwrap_or_default();
        if let (Some(Intrinsic::VaArg), &[list]) = (call.intrinsic(), &inst.args[..]) {
            return format!("va_arg {}, {}", self.typed(list), attributes::result_type(signature));
        }
        let keyword = match (inst.op, call.tail) {
            (Op::Invoke(_), _) => "invoke",
            (Op::AsmGoto(_), _) => "callbr",
            (_, Tail::No) => "call",
            (_, Tail::May) => "tail call",
            (_, Tail::Must) => "musttail call",
        };
        let flags = if inst.promises.contains(Promises::REASSOCIATE) { " reassoc" } else { "" };
        let ty = if signature.fixed_params.is_some() { attributes::function_type } else { attributes::result_type }(
            signature,
        );
        let callee = self.callee(call);
        let args = (0..).zip(&signature.params).zip(&inst.args).map(|((index, param), &arg)| {
            let pointee = details
                .pointee_sizes
                .iter()
                .find(|(param, _)| *param == index)
                .map(|(_, size)| format!("[{size} x i8]"));
            let wrapped = if index == 2 { details.wrapped.as_deref().map(attributes::function_type) } else { None };
            let element = pointee.or(wrapped).map_or(String::new(), |ty| format!(" elementtype({ty})"));
            format!("{}{}{element} {}", param.ty, attributes::of_param(param), self.name(arg))
        });
        let passes_on = call.tail == Tail::Must && self.function.signature.fixed_params.is_some();
        let args = args.chain(passes_on.then(|| "...".to_owned()));
        let args = args.chain(constraints(call).into_iter().map(|word| format!("metadata !\"{word}\"")));
        // The rest describe a definition, and LLVM refuses some of them on a call.
        let stated = call.attributes - Attributes::OPT_NONE - Attributes::STACK_PROTECTOR - Attributes::UNWIND_TABLE;
        let mut text = format!("{keyword}{flags} {}{ty} {callee}({})", attributes::before_type(signature), list(args));
        text += &attributes::of_function(stated - Attributes::FRAME_POINTER - Attributes::PROBE_STACK);
        details.statepoint_id.into_iter().for_each(|id| put!(text, " \"statepoint-id\"=\"{id}\""));
        if details.patch_bytes > 0 {
            put!(text, " \"statepoint-num-patch-bytes\"=\"{}\"", details.patch_bytes);
        }
        if !details.bundles.is_empty() {
            let mut operands = inst.args.iter().skip(signature.params.len());
            let bundles = details.bundles.iter().map(|&(bundle, count)| {
                let tag = match bundle {
                    Bundle::Deopt => "deopt",
                    Bundle::GcTransition => "gc-transition",
                    Bundle::GcLive => "gc-live",
                };
                format!(
                    "\"{tag}\"({})",
                    list(operands.by_ref().take(count as usize).map(|&operand| self.typed(operand)))
                )
            });
            put!(text, " [ {} ]", list(bundles));
        }
        match inst.op {
            Op::Invoke(_) => put!(text, " to {} unwind {}", self.label(block, 0), self.labels(block, 1)),
            Op::AsmGoto(_) => put!(text, " to {} [{}]", self.label(block, 0), self.labels(block, 1)),
            _ => {}
        }
        details.debug_type.into_iter().for_each(|node| put!(text, ", !llvm.preserve.access.index !{}", node.0));
        text
    }
}
