//! Makes calls of helpers direct in IR that no optimizer has seen.
//!
//! Older headers declare a helper as a static function pointer that holds its number, and is not `const`. The kernel
//! has no indirect call, so such a variable must become its value.

use object::{Endian, Endianness};

use crate::ir::{Arena, Callee, Linkage, Module, Op, SymbolId, SymbolKind, Type, Value};

pub(super) fn make_constant(module: &mut Module) {
    let mut numbers: Arena<SymbolId, Option<u64>> = Arena::filled(module.symbols.len(), None);
    let order = if module.big_endian == Some(true) { Endianness::Big } else { Endianness::Little };
    let loaded = |function: &crate::ir::Function, value: Value| match (function[value].op, &function[value].args[..]) {
        (Op::Load(access), &[address]) if access.is_simple() && function[value].ty == Type::PTR => {
            match function[address].op {
                Op::Symbol(symbol) => Some(symbol),
                _ => None,
            }
        }
        _ => None,
    };
    for function in &module.functions {
        for inst in function.instructions().map(|value| &function[value]) {
            if inst.op.call().is_some_and(|call| matches!(function.calls[call].callee, Callee::Pointer))
                && let Some(id) = inst.args.last().and_then(|&callee| loaded(function, callee))
                && let symbol = &module.symbols[id]
                && let SymbolKind::Variable { size: 8, contents: Some(contents), .. } = &symbol.kind
                && symbol.is_local()
                && !symbol.used
                && contents.addresses.is_empty()
            {
                numbers[id] =
                    Some(order.read_u64(std::array::from_fn(|at| contents.bytes.get(at).copied().unwrap_or(0))));
            }
        }
    }
    if numbers.items.iter().all(Option::is_none) {
        return;
    }
    // A variable whose address goes anywhere but to a load may change.
    for symbol in &module.symbols.items {
        match &symbol.kind {
            SymbolKind::Variable { contents: Some(contents), .. } => {
                contents.addresses.iter().for_each(|address| numbers[address.symbol] = None);
            }
            SymbolKind::Alias { target, .. } => numbers[*target] = None,
            _ => {}
        }
    }
    for function in &module.functions {
        let others = function.instructions().filter(|&value| loaded(function, value).is_none());
        let passed = function.blocks.items.iter().flat_map(|block| &block.edges).flat_map(|edge| &edge.args);
        for &operand in others.flat_map(|value| &function[value].args).chain(passed) {
            if let Op::Symbol(symbol) = function[operand].op {
                numbers[symbol] = None;
            }
        }
    }
    for function in &mut module.functions {
        let known = function.instructions().filter_map(|value| Some((value, numbers[loaded(function, value)?]?)));
        for (load, number) in known.collect::<Vec<_>>() {
            let constant = function.constant(Type::PTR, number);
            function.replace(load, constant);
        }
        function.resolve_copies();
    }
    for (symbol, _) in module.symbols.items.iter_mut().zip(numbers.items).filter(|(_, number)| number.is_some()) {
        symbol.kind = SymbolKind::Variable { size: 8, constant: true, contents: None };
        symbol.linkage = Linkage::External;
    }
}
