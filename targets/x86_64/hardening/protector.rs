//! Where the stack protector finds the program's canary.

use crate::ir::{Cursor, Function, Op, Setting, Type, Value};
use crate::prepare::frames::{self, GLOBAL_CANARY};
use crate::{Context, Error, Result};

/// Where Linux's C libraries keep the canary, from the thread pointer.
const USUAL_OFFSET: i32 = 0x28;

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

    fn address(self, at: &mut Cursor) -> Value {
        match self {
            Home::Global => at.function.runtime(GLOBAL_CANARY),
            Home::Offset { segment, offset } => at.constant(Type::pointer(segment), i64::from(offset) as u64),
            Home::Symbol { segment, name } => {
                let offset = at.function.runtime(name);
                at.op(Op::AddrSpaceCast, Type::pointer(segment), &[offset])
            }
        }
    }
}

pub(crate) fn protect_stack(function: &mut Function, cx: &Context) -> Result<()> {
    let home = Home::of(cx)?;
    frames::protect_stack(function, |at| home.address(at));
    Ok(())
}
