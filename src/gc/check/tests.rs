//! Spoils rightly lowered code in several ways, each of which the checker must notice.

use std::sync::Arc;

use super::Checker;
use crate::gc::REFERENCE;
use crate::ir::safepoint::Safepoint;
use crate::ir::{Function, Module, Op};
use crate::machine::{self, Body};
use crate::{Context, OptLevel, Options, Result, pipeline, select, targets};

const WALK: &str = r#"
    target triple = "x86_64-unknown-linux-gnu"
    declare void @poll()
    define void @clear(ptr addrspace(1) %object, i64 %count) gc "statepoint-example" {
    start:
      br label %loop
    loop:
      %at = phi ptr addrspace(1) [ %object, %start ], [ %next, %loop ]
      %left = phi i64 [ %count, %start ], [ %less, %loop ]
      call void @poll()
      store i64 0, ptr addrspace(1) %at
      %next = getelementptr i64, ptr addrspace(1) %at, i64 1
      %less = sub i64 %left, 1
      %more = icmp ne i64 %less, 0
      br i1 %more, label %loop, label %done
    done:
      ret void
    }"#;

fn check(level: OptLevel, spoil: impl Fn(&mut Function)) -> Result<()> {
    let module = Module::parse(WALK)?;
    let options = Options::new().level(level).verify(true);
    let target = targets::choose(&module, &options)?;
    let mut function = module.functions[0].clone();
    let mut body = Body::default();
    let cx = &mut Context::new(&module, &options, &*target);
    pipeline::transform(&mut function, &*target, cx, None)?;
    spoil(&mut function);
    let chains = crate::dag::Chains::in_source_order(&function);
    select::run(&mut function, chains, &*target, &mut body, cx)?;
    let mut checker = Checker::default();
    checker.mark(&function, &body);
    machine::allocate(&function, &*target, &mut body, cx)?;
    checker.check(&function, &body)
}

#[track_caller]
fn complains(words: &str, spoil: impl Fn(&mut Function)) {
    for level in [OptLevel::None, OptLevel::Speed] {
        let complaint = check(level, &spoil).unwrap_err().to_string();
        assert!(complaint.contains(words), "{level:?}: {complaint}");
    }
}

fn records(function: &mut Function) -> impl Iterator<Item = &mut Safepoint> {
    function.calls.items.iter_mut().filter_map(|call| call.details.as_mut()?.safepoint.as_mut()).map(Arc::make_mut)
}

#[test]
fn right_code_passes() {
    check(OptLevel::None, |_| {}).and(check(OptLevel::Speed, |_| {})).unwrap();
}

#[test]
fn a_reference_that_is_not_loaded_again_is_stale() {
    complains("used after a safepoint", |function| {
        let object = function.blocks[Function::ENTRY].params[0];
        for value in function.insts.keys() {
            if matches!(function[value].op, Op::Load(_)) && function[value].ty == REFERENCE {
                function.replace(value, object);
            }
        }
        function.resolve_copies();
    });
}

#[test]
fn a_live_reference_must_be_in_the_map() {
    complains("left out", |function| {
        records(function).for_each(|record| record.pairs.retain(|(base, derived)| base == derived))
    });
}

#[test]
fn a_base_must_be_updated_too() {
    complains("paired with itself", |function| {
        records(function).for_each(|record| record.pairs.retain(|(base, derived)| base != derived))
    });
}

#[test]
fn a_slot_in_the_map_must_have_been_stored() {
    complains("holds no current reference", |function| {
        let insts = &function.insts;
        function.blocks[Function::ENTRY].insts.retain(|&value| !matches!(insts[value].op, Op::Store(_)));
    });
}
