//! Atomic accesses of 16 bytes. They are assembly, which no later stage takes apart, and which can have two results.

use crate::ir::{Access, Attributes, Inst, Op, Ordering, Type, Value};
use crate::legalize::Legalizer;

const PAIR: Type = Type::I64.by(2);

pub(super) fn lower(legalizer: &mut Legalizer, inst: &Inst, access: Access) -> Option<Value> {
    if access.align() < 16 {
        return None;
    }
    let address = inst.args[0];
    let segment = match legalizer.ty(address).address_space() {
        Some(256) => "%gs:",
        Some(257) => "%fs:",
        _ => "",
    };
    // A CPU that has AVX moves an aligned XMM register in one access. That is the only load that also works on
    // read-only memory, since `cmpxchg16b` writes even when it fails.
    match inst.op {
        Op::CmpXchg(_) => {
            let operands = [&[address][..], &legalizer.parts(inst.args[1]), &legalizer.parts(inst.args[2])].concat();
            let template = format!("lock; cmpxchg16b {segment}($2)");
            let constraints = "={ax},={dx},{di},0,1,{bx},{cx},~{memory},~{flags}";
            let words = legalizer.call_assembly(&template, constraints, &operands, &[Type::I64; 2]);
            Some(legalizer.assemble(Type::I128, &words))
        }
        _ if legalizer.function.attributes.contains(Attributes::NO_IMPLICIT_FLOAT) => None,
        Op::Load(_) => {
            let template = format!("vmovdqa {segment}($1), $0");
            let loaded = legalizer.call_assembly(&template, "=x,r,~{memory}", &[address], &[PAIR]);
            Some(legalizer.bitcast(loaded[0], Type::I128))
        }
        _ => {
            // A later load could pass the store, but not a locked instruction.
            let fence = if access.order == Ordering::SeqCst { "; lock; orl $$0, (%rsp)" } else { "" };
            let template = format!("vmovdqa $1, {segment}($0){fence}");
            let stored = legalizer.bitcast(inst.args[1], PAIR);
            legalizer.call_assembly(&template, "r,x,~{memory},~{flags}", &[address, stored], &[]);
            Some(legalizer.undef(Type::VOID))
        }
    }
}
