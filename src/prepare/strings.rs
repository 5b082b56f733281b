//! Calls of the C library's string functions on literals, for a target that has no such library.

use crate::analysis::Address;
use crate::ir::{Attributes, Bulk, Cursor, Function, Module, Op, SymbolKind, Type, Value};

/// The name of the function that is called, if only a library can supply that.
pub(crate) fn library_name<'a>(function: &Function, module: &'a Module, site: Value) -> Option<&'a [u8]> {
    let callee = &module.symbols[function.callee(site)?];
    (!callee.is_defined() && callee.section.is_none()).then_some(&callee.name)
}

/// The length of the constant string at an address.
pub(super) fn literal_length(function: &Function, module: &Module, address: Value) -> Option<u64> {
    let address = Address::of(function, address);
    let Op::Symbol(symbol) = function[address.base_index.plain()?].op else { return None };
    let symbol = &module.symbols[symbol];
    let SymbolKind::Variable { size, constant: true, contents: Some(contents) } = &symbol.kind else { return None };
    // A loader may fill in a variable that has a section of its own.
    if !symbol.is_exact() || symbol.section.is_some() || !contents.addresses.is_empty() {
        return None;
    }
    let start = u64::try_from(address.offset).ok()?;
    let length = contents.bytes.iter().skip(start as usize).take_while(|&&byte| byte != 0).count() as u64;
    (start + length < *size).then_some(length)
}

/// What a call comes to.
enum Folded {
    Length(u64),
    /// It copies so many bytes, then writes so many zeros, and gives its first operand.
    Copy(u64, u64),
}

fn folded(function: &Function, module: &Module, site: Value) -> Option<Folded> {
    let name = library_name(function, module, site).filter(|name| name.starts_with(b"str"))?;
    let inst = &function[site];
    let call = &function.calls[inst.op.call()?];
    if !matches!(inst.op, Op::Call(_)) || call.attributes.contains(Attributes::NO_BUILTIN) {
        return None;
    }
    let length = |string| literal_length(function, module, string);
    let gives = |ty| matches!(call.signature.results[..], [result] if result.ty == ty);
    let copies_to = |to: Value| function[to].ty == Type::PTR && gives(Type::PTR);
    Some(match (name, &inst.args[..]) {
        (b"strlen", &[string, _]) if gives(Type::I64) => Folded::Length(length(string)?),
        (b"strnlen", &[string, most, _]) if gives(Type::I64) => {
            Folded::Length(length(string)?.min(function.as_const(most)?))
        }
        (b"strcpy", &[to, from, _]) if copies_to(to) => Folded::Copy(length(from)? + 1, 0),
        (b"strncpy", &[to, from, room, _]) if copies_to(to) => {
            let room = function.as_const(room)?;
            let copied = room.min(length(from)? + 1);
            Folded::Copy(copied, room - copied)
        }
        _ => return None,
    })
}

/// Says whether there was such a call.
pub(crate) fn fold_string_calls(function: &mut Function, module: &Module) -> bool {
    if function.instructions().all(|value| folded(function, module, value).is_none()) {
        return false;
    }
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts).into_iter().peekable();
        while let Some(value) = insts.next() {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            let answer = match folded(cursor.function, module, value) {
                None => {
                    cursor.keep(value);
                    continue;
                }
                Some(Folded::Length(length)) => cursor.constant(Type::I64, length),
                Some(Folded::Copy(copied, zeros)) => {
                    let [to, from] = [0, 1].map(|index| cursor.function[value].args[index]);
                    let length = cursor.constant(Type::I64, copied);
                    cursor.op(Op::MemCopy(Bulk::default()), Type::VOID, &[to, from, length]);
                    if zeros > 0 {
                        let rest = [
                            cursor.offset(to, copied as i64),
                            cursor.constant(Type::I8, 0),
                            cursor.constant(Type::I64, zeros),
                        ];
                        cursor.op(Op::MemSet(Bulk::default()), Type::VOID, &rest);
                    }
                    to
                }
            };
            if let Some(result) = insts.next_if(|&next| function[next].op == Op::Result(0)) {
                function.replace(result, answer);
            }
        }
    }
    function.resolve_copies();
    true
}
