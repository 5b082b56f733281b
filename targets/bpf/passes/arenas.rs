//! Arenas: memory shared with user space, whose pointers are in address space 1 and hold user addresses.
//!
//! The kernel accesses an arena only through a pointer that was cast to space 0. The base of an address is cast, and
//! not the sum, so that the fields of one object share a cast.

use fxhash::FxHashMap;

use super::super::data::{ARENA_PREFIX, Places};
use super::{Fate, rewrite};
use crate::Result;
use crate::ir::{Block, Cfg, Cursor, Dominators, Function, Module, Op, SymbolKind, Type, Value};

pub(super) fn place_variables(module: &mut Module) {
    for symbol in module.symbols.items.iter_mut().filter(|symbol| symbol.address_space != 0 && symbol.is_defined()) {
        if let SymbolKind::Variable { constant, .. } = &mut symbol.kind
            && symbol.section.is_none()
        {
            *constant = false;
            symbol.section = Some(format!("{ARENA_PREFIX}{}", symbol.address_space).into());
        }
    }
}

pub(super) fn cast_addresses(function: &mut Function, places: &Places) -> Result<()> {
    if function.insts.items.iter().all(|inst| inst.ty.address_space().unwrap_or(0) == 0) {
        return Ok(());
    }
    let mut casts = Casts { places, dominators: Dominators::new(&Cfg::new(function)), latest: FxHashMap::default() };
    rewrite(function, |cursor, value| {
        let addresses = match cursor.function[value].op {
            Op::MemCopy(_) | Op::MemMove(_) => 2,
            Op::MemSet(_) => 1,
            op => usize::from(op.access().is_some()),
        };
        for index in 0..addresses {
            cursor.function[value].args[index] = casts.in_kernel(cursor, cursor.function[value].args[index]);
        }
        Ok(Fate::Stays)
    })?;
    crate::prepare::remove_dead_code(function);
    Ok(())
}

/// The latest cast of each pointer, and its block.
struct Casts<'a> {
    places: &'a Places,
    dominators: Dominators,
    latest: FxHashMap<Value, (Block, Value)>,
}

impl Casts<'_> {
    fn known(&self, block: Block, pointer: Value) -> Option<Value> {
        self.latest.get(&pointer).filter(|&&(home, _)| self.dominators.dominates(home, block)).map(|&(_, cast)| cast)
    }

    fn in_kernel(&mut self, cursor: &mut Cursor, address: Value) -> Value {
        if cursor.ty(address) == Type::PTR {
            return address;
        }
        let mut base = address;
        let mut sums = Vec::new();
        while cursor.function[base].op == Op::PtrAdd && self.known(cursor.block, base).is_none() {
            sums.push(base);
            base = cursor.function[base].args[0];
        }
        // The variables near the start of the arena share the cast of the first.
        let mut distance = 0;
        if let Op::Symbol(symbol) = cursor.function[base].op
            && let Some((first, at)) = self.places.of(symbol).filter(|&(_, at)| i16::try_from(at).is_ok())
        {
            base = cursor.function.leaf(Op::Symbol(first), cursor.ty(base));
            distance = at;
        }
        let cast = self.known(cursor.block, base).unwrap_or_else(|| {
            let cast = match &cursor.function[base] {
                inst if inst.op == Op::AddrSpaceCast && cursor.ty(inst.args[0]) == Type::PTR => inst.args[0],
                _ => cursor.op(Op::AddrSpaceCast, Type::PTR, &[base]),
            };
            self.latest.insert(base, (cursor.block, cast));
            cast
        });
        let mut cast = cursor.offset(cast, distance);
        for sum in sums.into_iter().rev() {
            cast = cursor.binary(Op::PtrAdd, cast, cursor.function[sum].args[1]);
            self.latest.insert(sum, (cursor.block, cast));
        }
        cast
    }
}
