//! Lowers `llvm.bpf.*` and traps. What is one odd instruction with fixed registers becomes inline assembly.

use std::sync::Arc;

use super::super::table::row;
use super::{Fate, rewrite};
use crate::ir::intrinsics::{check_prototype, goes_on_from};
use crate::ir::{
    Access, Attributes, Call, CallId, Callee, Cursor, Function, InlineAsm, Intrinsic, Linkage, Module, Op, Param,
    Signature, Symbol, SymbolId, SymbolKind, Type, Value,
};
use crate::{Error, Result};

/// The kernel function that makes the verifier refuse a path which reaches it.
const TRAP: &[u8] = b"__bpf_trap";
/// LLVM's numbers for the comparisons start here.
const FIRST_PREDICATE: u64 = 32;
const PREDICATES: [Op; 10] = [Op::Eq, Op::Ne, Op::Ugt, Op::Uge, Op::Ult, Op::Ule, Op::Sgt, Op::Sge, Op::Slt, Op::Sle];

/// An intrinsic of BPF's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Builtin {
    Passthrough,
    Compare,
    /// Loads this many bits from the packet.
    LoadPacket(u32),
    Pseudo,
    FieldInfo,
    TypeInfo,
    EnumValue,
    TypeId,
}

/// Each name after `llvm.bpf.`, with its prototype.
const BUILTINS: &[(&str, Builtin, &str)] = &[
    ("passthrough", Builtin::Passthrough, "(i32, T) -> (T)"),
    ("compare", Builtin::Compare, "(i32, T, T) -> (i1)"),
    ("load.byte", Builtin::LoadPacket(8), "(ptr, i64) -> (i64)"),
    ("load.half", Builtin::LoadPacket(16), "(ptr, i64) -> (i64)"),
    ("load.word", Builtin::LoadPacket(32), "(ptr, i64) -> (i64)"),
    ("pseudo", Builtin::Pseudo, "(i64, i64) -> (i64)"),
    ("preserve.field.info", Builtin::FieldInfo, "(ptr, i64) -> (i32)"),
    ("preserve.type.info", Builtin::TypeInfo, "(i32, i64) -> (i32)"),
    ("preserve.enum.value", Builtin::EnumValue, "(i32, ptr, i64) -> (i64)"),
    ("btf.type.id", Builtin::TypeId, "(i32, i64) -> (i64)"),
];

/// The builtin that is called, or an error if the call has the wrong types for it.
pub(super) fn builtin(call: &Call) -> Result<Option<Builtin>> {
    let Callee::Intrinsic(Intrinsic::Other, name) = &call.callee else { return Ok(None) };
    let short = name.strip_prefix("llvm.bpf.").unwrap_or_default();
    let Some(&(_, builtin, prototype)) = BUILTINS.iter().find(|row| goes_on_from(short, row.0)) else {
        return Ok(None);
    };
    check_prototype(name, prototype, &call.signature).map(|()| Some(builtin))
}

fn is_trap(call: &Call) -> bool {
    matches!(call.intrinsic(), Some(Intrinsic::Trap | Intrinsic::Debugtrap | Intrinsic::Ubsantrap))
}

pub(super) fn lower(function: &mut Function, module: &mut Module) -> Result<()> {
    if !function.calls.items.iter().any(|call| is_trap(call) || call.intrinsic() == Some(Intrinsic::Other)) {
        return Ok(());
    }
    let mut trap = None;
    rewrite(function, |cursor, value| {
        let Some(id) = cursor.function[value].op.call() else { return Ok(Fate::Stays) };
        let args = cursor.function[value].args.clone();
        Ok(Fate::Becomes(match (builtin(&cursor.function.calls[id])?, &args[..]) {
            (Some(Builtin::Passthrough), &[_, inner]) => hide(cursor, inner),
            (Some(Builtin::Compare), &[predicate, a, b]) => {
                let index = cursor.function.as_const(predicate).and_then(|number| number.checked_sub(FIRST_PREDICATE));
                let op = index.and_then(|index| PREDICATES.get(index as usize));
                let op = *op.ok_or_else(|| Error::invalid("`llvm.bpf.compare` has an unknown predicate"))?;
                let a = hide(cursor, a);
                let b = hide(cursor, b);
                cursor.compare(op, a, b)
            }
            (Some(Builtin::LoadPacket(bits)), &[_, _]) => {
                let constraints = "={r0},{r6},ri,~{r1},~{r2},~{r3},~{r4},~{r5},~{memory}";
                assembly(cursor, format!("r0 = *(u{bits} *)skb[$2]"), constraints, &args, Type::I64)
            }
            (Some(Builtin::Pseudo), &[_, _]) => {
                assembly(cursor, "ld_pseudo $0, $1, $2".into(), "=r,i,i", &args, Type::I64)
            }
            _ if is_trap(&cursor.function.calls[id]) => {
                let callee =
                    cursor.function.leaf(Op::Symbol(*trap.get_or_insert_with(|| declare_trap(module))), Type::PTR);
                let mut call = Call::new(Callee::Pointer, Arc::default());
                call.attributes.set(Attributes::NO_MERGE, cursor.function.must_stay_apart(value));
                cursor.call(call, &[callee]);
                callee
            }
            _ => return Ok(Fate::Stays),
        }))
    })
}

/// Makes each output of inline assembly that is in memory, but tied to an input, a result that is then stored.
pub(super) fn store_outputs(function: &mut Function) {
    let has_indirect_output = |call: &Call| matches!(&call.callee, Callee::Asm(asm) if asm.constraints.contains("=*"));
    if !function.calls.items.iter().any(has_indirect_output) {
        return;
    }
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts).into_iter().peekable();
        while let Some(value) = insts.next() {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            cursor.keep(value);
            let Op::Call(call) = cursor.function[value].op else { continue };
            let results: Vec<_> =
                std::iter::from_fn(|| insts.next_if(|&next| matches!(cursor.function[next].op, Op::Result(_))))
                    .collect();
            results.iter().for_each(|&result| cursor.keep(result));
            let mut stores: Vec<(Value, Value)> = Vec::new();
            while let Some((number, pointer, ty)) = make_direct(cursor.function, value, call) {
                for &result in results.iter().chain(stores.iter().map(|(_, result)| result)) {
                    if let Op::Result(other) = &mut cursor.function[result].op {
                        *other += u16::from(*other >= number);
                    }
                }
                stores.push((pointer, cursor.op(Op::Result(number), ty, &[value])));
            }
            for (pointer, result) in stores {
                cursor.store(pointer, result, Access::aligned(cursor.ty(result).bytes().next_power_of_two().into()));
            }
        }
    }
}

/// Changes the first such output. Gives its number among the results, where it was to go, and its type.
fn make_direct(function: &mut Function, value: Value, call: CallId) -> Option<(u16, Value, Type)> {
    let Callee::Asm(asm) = &function.calls[call].callee else { return None };
    let mut constraints: Vec<&str> = asm.constraints.split(',').collect();
    let input_of = |output: usize| constraints.iter().position(|input| input.parse() == Ok(output));
    let mut outputs = constraints.iter().enumerate().filter(|(_, constraint)| constraint.starts_with("=*"));
    let (output, input) = outputs.find_map(|(output, _)| Some((output, input_of(output)?)))?;
    let is_result = |constraint: &&&str| constraint.starts_with('=') && !constraint.contains('*');
    let results_before = |end: usize| constraints[..end].iter().filter(is_result).count();
    let number = results_before(output);
    let pointer = output - results_before(output);
    let tied = input - results_before(input);
    let mut signature = (*function.calls[call].signature).clone();
    if pointer >= tied || number > signature.results.len() {
        return None;
    }
    let ty = signature.params.get(tied)?.ty;
    signature.params.remove(pointer);
    signature.results.insert(number, Param::new(ty));
    constraints[output] = "=r";
    let callee = Callee::Asm(Arc::new(InlineAsm { constraints: constraints.join(","), ..(**asm).clone() }));
    let call = &mut function.calls[call];
    call.callee = callee;
    call.signature = Arc::new(signature);
    call.details = None;
    Some((number as u16, function[value].args.remove(pointer), ty))
}

fn hide(cursor: &mut Cursor, value: Value) -> Value {
    if cursor.function[value].op.is_leaf() { value } else { cursor.op(Op::Opaque, cursor.ty(value), &[value]) }
}

fn assembly(cursor: &mut Cursor, template: String, constraints: &str, args: &[Value], result: Type) -> Value {
    let side_effects = constraints.ends_with("{memory}");
    let constraints = constraints.to_owned();
    let asm = InlineAsm { template, constraints, side_effects, align_stack: false, intel_syntax: false };
    let params = args.iter().map(|&arg| Param::new(cursor.ty(arg))).collect();
    let signature = Signature { params, results: vec![Param::new(result)], ..Signature::default() };
    let call = Call::new(Callee::Asm(Arc::new(asm)), Arc::new(signature));
    cursor.call(Call { attributes: Attributes::NO_UNWIND, ..call }, args)[0]
}

/// It is weak, so that a program which never reaches it loads on a kernel without it.
fn declare_trap(module: &mut Module) -> SymbolId {
    let known = module.symbols.iter().find(|(_, symbol)| &*symbol.name == TRAP).map(|(id, _)| id);
    known.unwrap_or_else(|| {
        let debug =
            module.metadata.add(b"!DISubprogram(name: \"__bpf_trap\", type: !DISubroutineType(types: !{null}))");
        let kind =
            SymbolKind::Function { signature: Arc::default(), attributes: Attributes::NO_UNWIND, defined: false };
        let linkage = Linkage::ExternWeak;
        let section = Some(".ksyms".into());
        module.symbols.push(Symbol { linkage, section, debug: Some(debug), ..Symbol::new(TRAP, kind) })
    })
}

/// Removes the barriers that held rewrites off, and spells out the casts between address spaces.
pub(super) fn finish(function: &mut Function) -> Result<()> {
    if !function.instructions().any(|value| matches!(function[value].op, Op::Opaque | Op::AddrSpaceCast)) {
        return Ok(());
    }
    rewrite(function, |cursor, value| {
        let inst = &cursor.function[value];
        Ok(match inst.op {
            Op::Opaque => Fate::Becomes(inst.args[0]),
            Op::AddrSpaceCast => {
                let pointer = inst.args[0];
                let ty = inst.ty;
                let [to, from] = [ty, cursor.ty(pointer)].map(|ty| ty.address_space().unwrap_or(0));
                let spaces = cursor.constant(Type::I64, (to << 16 | from).into());
                Fate::Becomes(cursor.op(Op::Machine(row::CAST), ty, &[pointer, spaces]))
            }
            _ => Fate::Stays,
        })
    })
}
