//! Lets helpers read a literal where it lies, in place of a copy on the stack.
//!
//! `char format[] = "..."` costs three instructions for each eight bytes. It is also how a program avoids global data,
//! which old kernels and some loaders lack. So this is done only in a module that needs global data anyway.

use super::super::data::{class, plain_section};
use super::super::prototypes::Use;
use super::super::slot_uses::{Event, Holder, SlotUses, Uses};
use crate::ir::{Function, Linkage, Module, Op, SlotId, SymbolId, SymbolKind, Type, Value};
use crate::output::Class;

/// A shorter one takes a single store, and may be a key whose value the verifier wants to know.
const LEAST_BYTES: u64 = 9;

pub(super) fn read_in_place(module: &mut Module) {
    if !module.functions.iter().any(|function| needs_global_data(function, module)) {
        return;
    }
    // A loader may set the variables in `.rodata` by their offsets, so no string joins them there.
    let has_settings =
        module.symbols.items.iter().any(|symbol| plain_section(symbol) == Some(".rodata") && !symbol.is_local());
    for index in 0..module.functions.len() {
        let function = &module.functions[index];
        if !function.instructions().any(|value| matches!(function[value].op, Op::MemCopy(_))) {
            continue;
        }
        let uses = SlotUses::new(function, module).slots;
        let found = uses.iter().filter_map(|(slot, uses)| Some((slot, literal_in(function, module, slot, uses)?)));
        for (slot, (literal, copies)) in found.collect::<Vec<_>>() {
            let symbol = &mut module.symbols[literal];
            if class(symbol) != Class::ReadOnly && has_settings {
                continue;
            }
            // Older loaders know no section of strings.
            symbol.unnamed_addr = false;
            let function = &mut module.functions[index];
            let is_marker = |op| op == Op::LifetimeStart(slot) || op == Op::LifetimeEnd(slot);
            let Function { blocks, insts, .. } = function;
            for block in &mut blocks.items {
                block.insts.retain(|&value| !copies.contains(&value) && !is_marker(insts[value].op));
            }
            let [old, new] = [Op::Slot(slot), Op::Symbol(literal)].map(|op| function.leaf(op, Type::PTR));
            for value in function.instructions().collect::<Vec<_>>() {
                function[value].args.iter_mut().filter(|arg| **arg == old).for_each(|arg| *arg = new);
            }
        }
    }
}

/// Whether a function names a variable that no optimizer could remove.
fn needs_global_data(function: &Function, module: &Module) -> bool {
    let is_kept = |&operand: &Value| match function[operand].op {
        Op::Symbol(symbol) => plain_section(&module.symbols[symbol]).is_some() && !module.symbols[symbol].is_local(),
        _ => false,
    };
    function.instructions().any(|value| function[value].args.iter().any(is_kept))
}

/// The literal that is all a slot ever holds, and the copies that put it there, if only helpers read it.
fn literal_in(function: &Function, module: &Module, slot: SlotId, uses: &Uses) -> Option<(SymbolId, Vec<Value>)> {
    let size = function.slots[slot].size;
    let mut literal = None;
    let mut copies = Vec::new();
    for (_, value, event) in &uses.events {
        match (event, function[*value].op) {
            (Event::Lend(_, Some(Use::Reads)), _) | (_, Op::LifetimeEnd(_)) => {}
            (Event::Kill(bytes), Op::MemCopy(bulk)) if *bytes == (0..size as i64) && !bulk.volatile => {
                let Op::Symbol(source) = function[function[*value].args[1]].op else { return None };
                if literal.replace(source).is_some_and(|other| other != source) {
                    return None;
                }
                copies.push(*value);
            }
            _ => return None,
        }
    }
    let symbol = &module.symbols[literal?];
    let is_literal = matches!(&symbol.kind, SymbolKind::Variable { constant: true, contents: Some(contents), size: own }
        if contents.addresses.is_empty() && *own >= size);
    let is_private = symbol.linkage == Linkage::Private && symbol.section.is_none();
    (is_literal && is_private && uses.holder == Holder::Nobody && size >= LEAST_BYTES).then_some((literal?, copies))
}
