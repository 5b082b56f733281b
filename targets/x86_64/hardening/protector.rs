//! The stack protector: a secret word, the canary, lies between a function's variables and its return address. A write
//! that runs off the end of an array changes it first, and the function stops the program rather than leave.

use crate::ir::{
    Access, AccessFlags, Attributes, Block, Cursor, Edge, Exposure, Function, Op, Origin, Setting, Slot, Tail, Type,
    Value,
};
use crate::prepare::split_block;
use crate::{Context, Error, Result};

const VOLATILE: Access = Access { flags: AccessFlags::VOLATILE, ..Access::aligned(8) };
/// Where Linux's C libraries keep the canary, from the thread pointer.
const USUAL_OFFSET: i32 = 0x28;
const GLOBAL_CANARY: &str = "__stack_chk_guard";

/// Where the program keeps the canary. A segment is given by its address space.
#[derive(Clone, Copy)]
enum Home<'a> {
    Global,
    Offset { segment: u32, offset: i32 },
    Symbol { segment: u32, name: &'a str },
}

impl<'a> Home<'a> {
    fn of(cx: &Context<'a>) -> Result<Home<'a>> {
        let flags = &cx.module.flags;
        let refuse = |flag: &str, value: &str| {
            Error::unsupported(format!("the module flag `stack-protector-{flag}` with `{value}` is not supported"))
        };
        let triple = cx.options.triple.as_deref().or(cx.module.triple.as_deref());
        match flags.text(Setting::Guard) {
            // Other systems have nothing at that offset.
            None if triple.is_some_and(|triple| !triple.contains("linux")) => return Ok(Home::Global),
            None | Some("tls") => {}
            Some("global") => return Ok(Home::Global),
            Some(other) => return Err(refuse("guard", other)),
        }
        let segment = match flags.text(Setting::GuardRegister) {
            None | Some("fs") => 257,
            Some("gs") => 256,
            Some(other) => return Err(refuse("guard-reg", other)),
        };
        Ok(match (flags.text(Setting::GuardSymbol), flags.text(Setting::GuardOffset)) {
            (Some(name), _) => Home::Symbol { segment, name },
            (None, None) => Home::Offset { segment, offset: USUAL_OFFSET },
            (None, Some(text)) => {
                Home::Offset { segment, offset: text.parse().map_err(|_| refuse("guard-offset", text))? }
            }
        })
    }

    /// Each use finds the address anew. One that waited in the frame could be overwritten along with the copy.
    fn load(self, at: &mut Cursor) -> Value {
        let address = match self {
            Home::Global => at.function.runtime(GLOBAL_CANARY),
            Home::Offset { segment, offset } => at.constant(Type::pointer(segment), i64::from(offset) as u64),
            Home::Symbol { segment, name } => {
                let offset = at.function.runtime(name);
                at.op(Op::AddrSpaceCast, Type::pointer(segment), &[offset])
            }
        };
        at.load(Type::I64, address, VOLATILE)
    }
}

/// The place in a block from which the function may be left: by a return, a jump to another function, or a throw.
fn exit_of(function: &Function, block: Block) -> Option<usize> {
    function.blocks[block].insts.iter().position(|&value| match function[value].op.call() {
        Some(call) => {
            let call = &function.calls[call];
            let ending = call.attributes & (Attributes::NO_RETURN | Attributes::NO_UNWIND);
            call.tail == Tail::Must || ending == Attributes::NO_RETURN
        }
        None => function[value].op == Op::Return,
    })
}

/// Copies the canary into the frame, and compares the two before each exit.
pub(crate) fn protect_stack(function: &mut Function, cx: &Context) -> Result<()> {
    let home = Home::of(cx)?;
    function.find_addressed_slots();
    let exits: Vec<_> = function.blocks.keys().filter_map(|block| Some((block, exit_of(function, block)?))).collect();
    if exits.is_empty() {
        return Ok(());
    }
    let slot = Slot { name: Some("stack guard".into()), exposure: Exposure::Canary, ..Slot::new(8, 3) };
    let slot = function.slots.push(slot);
    let copy = function.leaf(Op::Slot(slot), Type::PTR);
    let failure = function.add_block();
    let mut at = Cursor::new(function, failure, Origin::NONE);
    at.call_runtime("__stack_chk_fail", &[], &[]);
    at.terminate(Op::Unreachable, &[], []);
    for (block, position) in exits {
        let rest = split_block(function, block, position);
        let mut at = Cursor::new(function, block, Origin::NONE);
        let expected = home.load(&mut at);
        let found = at.load(Type::I64, copy, VOLATILE);
        let intact = at.compare(Op::Eq, expected, found);
        // A throw is as cold as the failure, unless the weights say otherwise.
        at.branch(
            intact,
            Edge { weight: 1 << 20, ..Edge::new(rest, &[]) },
            Edge { weight: 1, ..Edge::new(failure, &[]) },
        );
    }
    super::super::prepare::at_entry(function, |at| {
        let canary = home.load(at);
        at.store(copy, canary, VOLATILE);
    });
    Ok(())
}
