//! Lowers the CO-RE intrinsics of IR that has not been through LLVM's own BPF passes.
//!
//! A run of `preserve.*.access.index` calls is a path from a struct to one of its fields. Each call becomes the run's
//! base plus a patched offset for the whole path so far, which leaves the inner ones dead. Below a static-offset marker
//! the calls are plain additions.

use fxhash::{FxHashMap, FxHashSet};

use super::super::btf::{listed, number, tag, unqualified};
use super::intrinsics::{Builtin, builtin};
use super::placeholders::*;
use super::{Fate, rewrite};
use crate::ir::{Call, Cursor, Function, Intrinsic, MdId, Metadata, Module, Op, SymbolKind, Type, Value};
use crate::{Error, Result};

#[derive(Clone)]
struct Path {
    base: Value,
    /// The outermost struct or union, or none while the path has only indexed arrays of something else.
    root: Option<MdId>,
    /// Of the root in an array at the base, and then of each member or element.
    indices: Vec<u64>,
    /// In bytes from the base.
    offset: i64,
    /// The type that the path leads to, and the number of its dimensions that are used up.
    ty: Option<MdId>,
    dimensions: usize,
    /// For a bitfield, its offset from the base and its width, both in bits.
    bitfield: Option<(u64, u64)>,
}

struct Lowering<'a> {
    module: &'a mut Module,
    placeholders: &'a mut Placeholders,
    paths: FxHashMap<Value, Path>,
    marked: FxHashSet<Value>,
}

pub(super) fn lower(function: &mut Function, module: &mut Module, placeholders: &mut Placeholders) -> Result<()> {
    let asks = |call: &Call| {
        matches!(builtin(call), Ok(Some(Builtin::FieldInfo | Builtin::TypeInfo | Builtin::EnumValue | Builtin::TypeId)))
    };
    if !function.calls.items.iter().any(|call| is_step(call) || asks(call)) {
        return Ok(());
    }
    let mut lowering = Lowering { module, placeholders, paths: FxHashMap::default(), marked: FxHashSet::default() };
    rewrite(function, |cursor, value| lowering.visit(cursor, value))?;
    crate::prepare::remove_dead_code(function);
    Ok(())
}

fn is_step(call: &Call) -> bool {
    matches!(
        call.intrinsic(),
        Some(Intrinsic::StructAccessIndex | Intrinsic::UnionAccessIndex | Intrinsic::ArrayAccessIndex)
    )
}

fn malformed() -> Error {
    Error::invalid("a CO-RE intrinsic has the wrong operands, or lacks its debug type; compile with -g")
}

impl Lowering<'_> {
    fn visit(&mut self, cursor: &mut Cursor, value: Value) -> Result<Fate> {
        let function = &*cursor.function;
        let inst = &function[value];
        let is_marker = function.intrinsic(value) == Some(Intrinsic::StaticOffset);
        let below_marker = inst.args.first().is_some_and(|base| self.marked.contains(base));
        if is_marker || below_marker && matches!(inst.op, Op::PtrAdd | Op::Result(_)) {
            self.marked.insert(value);
        }
        let Some(call) = inst.op.call().map(|call| &function.calls[call]) else { return Ok(Fate::Stays) };
        let debug_type = call.details.as_ref().and_then(|details| details.debug_type);
        let ty = call.signature.results.first().map_or(Type::I64, |result| result.ty);
        let args = inst.args.clone();
        let from_end = |back: usize| {
            let constant = args.iter().rev().nth(back).and_then(|&arg| function.as_signed_const(arg));
            constant.ok_or_else(malformed)
        };
        let metadata = &self.module.metadata;
        let builtin = builtin(call)?;
        let access;
        let question = if is_step(call) {
            let index = from_end(1)? as u64;
            let offset = from_end(0)?;
            let path = if below_marker { None } else { debug_type.map(|of| self.step(args[0], of, index, offset)) };
            let address = self.address(cursor, path.transpose()?, args[0], offset);
            self.marked.extend(below_marker.then_some(address));
            return Ok(Fate::Becomes(address));
        } else if builtin == Some(Builtin::FieldInfo) {
            let path = args.first().and_then(|field| self.paths.get(field)).filter(|path| path.root.is_some());
            let path = path.ok_or_else(|| Error::invalid("field information is asked of no relocatable field"))?;
            let kind = from_end(0)? as u32;
            let value = field_info(metadata, path, kind, self.module.big_endian == Some(true)).ok_or_else(malformed)?;
            access = path.access();
            Question { root: path.root.ok_or_else(malformed)?, kind, value, access: &access }
        } else if builtin == Some(Builtin::TypeInfo) {
            let (root, _) = debug_type.and_then(|id| unqualified(metadata, id, false)).ok_or_else(malformed)?;
            let (kind, value) = match from_end(0)? {
                0 => (TYPE_EXISTS, 1),
                1 => (TYPE_SIZE, size(metadata, root) as i64),
                _ => (TYPE_MATCHES, 1),
            };
            Question { root, kind, value, access: "0" }
        } else if builtin == Some(Builtin::EnumValue) {
            let root = debug_type.ok_or_else(malformed)?;
            let wants_value = from_end(0)? != 0;
            let text = args.get(1).map(|&text| function[text].op);
            let (position, value) = text.and_then(|text| self.enumerator(root, text)).ok_or_else(malformed)?;
            let (kind, value) = if wants_value { (ENUMERATOR_VALUE, value) } else { (ENUMERATOR_EXISTS, 1) };
            access = position.to_string();
            Question { root, kind, value, access: &access }
        } else if builtin == Some(Builtin::TypeId) {
            let (root, _) = debug_type.and_then(|id| unqualified(metadata, id, false)).ok_or_else(malformed)?;
            Question {
                root,
                kind: if from_end(0)? == 0 { LOCAL_TYPE_ID } else { KERNEL_TYPE_ID },
                value: 0,
                access: "0",
            }
        } else {
            return Ok(Fate::Stays);
        };
        let patched = self.placeholders.ask(self.module, question);
        Ok(Fate::Becomes(cursor.op(patched, ty, &[])))
    }

    fn address(&mut self, cursor: &mut Cursor, path: Option<Path>, base: Value, offset: i64) -> Value {
        let Some((root, path)) = path.and_then(|path| Some((path.root?, path))) else {
            return cursor.offset(base, offset);
        };
        let question = Question { root, kind: FIELD_OFFSET, value: path.offset, access: &path.access() };
        let offset = cursor.op(self.placeholders.ask(self.module, question), Type::I64, &[]);
        let address = cursor.binary(Op::PtrAdd, path.base, offset);
        self.paths.insert(address, path);
        address
    }

    /// The path to member or element number `index` of the `of` at `base`, which is `offset` bytes into it.
    fn step(&self, base: Value, of: MdId, index: u64, offset: i64) -> Result<Path> {
        let metadata = &self.module.metadata;
        let (id, node) = unqualified(metadata, of, true).ok_or_else(malformed)?;
        let bare = |ty: Option<MdId>| unqualified(metadata, ty?, true);
        let element = node.field("baseType").id();
        let is_array = tag(&node) == b"array_type";
        let continues = |path: &&Path| match bare(path.ty) {
            Some((_, outer)) if is_array => tag(&outer) == b"array_type" && outer.field("baseType").id() == element,
            outer => outer.is_some_and(|(outer, _)| outer == id) && tag(&node) != b"pointer_type",
        };
        let start = Path { base, root: None, indices: vec![0], offset: 0, ty: None, dimensions: 0, bitfield: None };
        let mut path = self.paths.get(&base).filter(continues).cloned().unwrap_or(start);
        let parts = listed(metadata, node.field("elements"));
        if is_array || tag(&node) == b"pointer_type" {
            let is_last = parts.count() <= 1;
            (path.ty, path.dimensions) = if is_last { (element, 0) } else { (path.ty, path.dimensions + 1) };
            if path.root.is_some() {
                path.indices.push(index);
            } else if is_last
                && bare(element).is_some_and(|(_, of)| matches!(tag(&of), b"structure_type" | b"union_type"))
            {
                path.root = bare(element).map(|(id, _)| id);
                path.indices = vec![index];
            }
        } else {
            let member = parts.into_iter().nth(index as usize).ok_or_else(malformed)?;
            let bit = (path.offset as u64).wrapping_mul(8).wrapping_add(number(&member, "offset"));
            path.bitfield = member.field("flags").has("DIFlagBitField").then(|| (bit, number(&member, "size")));
            path.ty = member.field("baseType").id();
            path.dimensions = 0;
            path.root = path.root.or(unqualified(metadata, of, false).map(|(id, _)| id));
            path.indices.push(index);
        }
        path.offset = path.offset.wrapping_add(offset);
        Ok(path)
    }

    /// The position and value of the enumerator that a string `NAME:VALUE` names.
    fn enumerator(&self, ty: MdId, text: Op) -> Option<(usize, i64)> {
        let Op::Symbol(symbol) = text else { return None };
        let SymbolKind::Variable { contents: Some(contents), .. } = &self.module.symbols[symbol].kind else {
            return None;
        };
        let name = contents.bytes.split(|&byte| byte == b':').next()?;
        let (_, node) = unqualified(&self.module.metadata, ty, true)?;
        let mut enumerators = listed(&self.module.metadata, node.field("elements")).enumerate();
        let (position, found) = enumerators.find(|(_, known)| known.field("name").string().as_deref() == Some(name))?;
        Some((position, number(&found, "value") as i64))
    }
}

impl Path {
    fn access(&self) -> String {
        self.indices.iter().map(u64::to_string).collect::<Vec<_>>().join(":")
    }
}

fn size(metadata: &Metadata, ty: MdId) -> u64 {
    unqualified(metadata, ty, true).map_or(0, |(_, node)| number(&node, "size") / 8)
}

/// The answer that a loader gets from the program's own types.
fn field_info(metadata: &Metadata, path: &Path, kind: u32, big_endian: bool) -> Option<i64> {
    let (id, node) = unqualified(metadata, path.ty?, true)?;
    let counts = listed(metadata, node.field("elements")).take(path.dimensions).map(|range| number(&range, "count"));
    let mut bytes = counts.fold(size(metadata, id), |bytes, count| bytes / count.max(1));
    let (bit, width) = path.bitfield.unwrap_or(((path.offset as u64).wrapping_mul(8), 8 * bytes));
    let mut start = path.offset as u64;
    // A bitfield is read by the narrowest aligned load that holds it and is as wide as its type.
    if path.bitfield.is_some() {
        bytes = [1, 2, 4, 8]
            .into_iter()
            .find(|&unit| unit >= bytes && (bit % (8 * unit)).saturating_add(width) <= 8 * unit)?;
        start = bit / 8 / bytes * bytes;
    }
    let skipped = bit.wrapping_sub(start.wrapping_mul(8)) as i64;
    let scalar =
        node.field("baseType").id().and_then(|base| unqualified(metadata, base, true)).map_or(node, |base| base.1);
    Some(match kind {
        FIELD_OFFSET => start as i64,
        FIELD_SIZE => bytes as i64,
        FIELD_EXISTS => 1,
        FIELD_SIGNED => scalar.field("encoding").0.starts_with(b"DW_ATE_signed").into(),
        FIELD_LEFT_SHIFT if big_endian => 64 - 8 * bytes.min(8) as i64 + skipped,
        FIELD_LEFT_SHIFT => 64 - skipped - width.min(64) as i64,
        FIELD_RIGHT_SHIFT => 64 - width.min(64) as i64,
        _ => return None,
    })
}
