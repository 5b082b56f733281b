//! Makes constants of the local variables that the module only ever reads.

use super::references::named_outside_code;
use crate::ir::{Arena, Function, Module, Op, Settings, Symbol, SymbolId, SymbolKind, Value};

/// How many additions to a variable's address are followed.
const MAX_STEPS: usize = 8;
/// A constant takes room in the file even for the zeros that it ends with.
const MAX_ZEROS: u64 = 256;
/// The most bytes of one that has nothing else. Those are flags and settings, whose values decide branches.
const MAX_BLANK: u64 = 64;

pub(crate) fn find_constant_variables(module: &mut Module) {
    let mut is_constant: Arena<SymbolId, bool> = module.symbols.items.iter().map(is_candidate).collect();
    if !is_constant.items.contains(&true) {
        return;
    }
    named_outside_code(module).for_each(|symbol| is_constant[symbol] = false);
    for function in &module.functions {
        let in_tables = function.type_infos.iter().flatten().copied().chain(function.entry_symbols());
        in_tables.for_each(|symbol| is_constant[symbol] = false);
        let names_one =
            function.insts.items.iter().any(|inst| matches!(inst.op, Op::Symbol(symbol) if is_constant[symbol]));
        if names_one {
            rule_out(function, &mut is_constant);
        }
    }
    for (symbol, _) in module.symbols.items.iter_mut().zip(is_constant.items).filter(|&(_, is_constant)| is_constant) {
        if let SymbolKind::Variable { constant, .. } = &mut symbol.kind {
            *constant = true;
        }
    }
}

fn is_candidate(symbol: &Symbol) -> bool {
    let SymbolKind::Variable { size, constant: false, contents: Some(contents) } = &symbol.kind else { return false };
    let is_placed = symbol.section.is_some() || symbol.comdat.is_some() || symbol.settings != Settings::default();
    // One that is all zeros takes no room where it is.
    let has_data = !contents.addresses.is_empty() || contents.bytes.iter().any(|&byte| byte != 0);
    (has_data || *size <= MAX_BLANK)
        && symbol.is_local()
        && !symbol.was_optimized
        && !symbol.used
        && symbol.tls.is_none()
        && !is_placed
        && *size <= contents.bytes.len() as u64 + MAX_ZEROS
}

/// Finds the variables whose address the function uses for more than plain reads.
fn rule_out(function: &Function, is_constant: &mut Arena<SymbolId, bool>) {
    // The variable that an address is derived from, and by how many additions.
    let base = |address: Value| {
        let chain = std::iter::successors(Some(&function[address]), |inst| {
            (inst.op == Op::PtrAdd).then(|| &function[inst.args[0]])
        });
        chain.take(MAX_STEPS + 1).enumerate().find_map(|(steps, inst)| match inst.op {
            Op::Symbol(symbol) => Some((symbol, steps)),
            _ => None,
        })
    };
    for data in &function.blocks.items {
        for inst in data.insts.iter().map(|&value| &function[value]) {
            for (index, (symbol, steps)) in
                inst.args.iter().enumerate().filter_map(|(index, &arg)| Some((index, base(arg)?)))
            {
                is_constant[symbol] &= match inst.op {
                    Op::PtrAdd => steps < MAX_STEPS,
                    Op::Load(access) => access.is_simple(),
                    Op::MemCopy(bulk) | Op::MemMove(bulk) => index == 1 && !bulk.volatile,
                    op => op.is_int_compare(),
                };
            }
        }
        let passed = data.edges.iter().flat_map(|edge| &edge.args).filter_map(|&arg| base(arg));
        passed.for_each(|(symbol, _)| is_constant[symbol] = false);
    }
}
