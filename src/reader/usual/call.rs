//! A usual call has a scalar or no result, a fixed number of scalar arguments, and only the commonest attributes.

use super::{Outcome, spaced_type};
use crate::Result;
use crate::ir::{
    Args, Attributes, CallConv, Extension, Intrinsic, Param, PointerFacts, Promises, Tail, Type, Value, verify,
};
use crate::reader::Global;
use crate::reader::body::Body;
use crate::reader::call::{Site, Target};
use crate::reader::lexer::Name;
use crate::reader::scan::{Keywords, Scan};
use crate::reader::types::Ty;

/// What an attribute of an argument or a result says.
static ATTRIBUTES: Keywords<(PointerFacts, Extension), 16> = Keywords::new(&[
    ("noundef", (PointerFacts::empty(), Extension::None)),
    ("nonnull", (PointerFacts::NOT_NULL, Extension::None)),
    ("readonly", (PointerFacts::NO_WRITE, Extension::None)),
    ("zeroext", (PointerFacts::empty(), Extension::Zero)),
    ("signext", (PointerFacts::empty(), Extension::Sign)),
]);

/// The attributes that a call states of a value, whose type is left open.
fn attributes(line: &mut Scan) -> Option<Param> {
    let mut param = Param::new(Type::VOID);
    while let Some(b'a'..=b'z') = line.0.first() {
        if let Some((facts, extension)) = line.spaced_keyword(&ATTRIBUTES) {
            param.facts |= facts;
            if extension != Extension::None {
                param.extension = extension;
            }
        } else if line.eat("align ") {
            param.align_log2 = line.alignment()?;
            line.expect(" ")?;
        } else if line.eat("dereferenceable(") {
            line.number()?;
            line.expect(") ")?;
        } else {
            break;
        }
    }
    Some(param)
}

/// Whether no attribute or bundle of a call follows, even on the next line.
fn is_past_call(mut line: Scan) -> bool {
    let starts = ["br ", "store ", "call ", "tail ", "ret ", "switch ", "unreachable\n", "  #dbg_"];
    line.eat("\n  %") || line.eat(", !") || line.eat("\n  ") && starts.into_iter().any(|start| line.eat(start))
}

impl<'a> Body<'_, 'a> {
    #[inline(never)]
    pub(super) fn usual_call(
        &mut self,
        mut line: Scan<'a>,
        name: Option<Name<'a>>,
        tail: Tail,
        first: Value,
    ) -> Result<Outcome> {
        let Some(mut site) = self.usual_site(&mut line) else { return Ok(Outcome::Unusual) };
        site.call.tail = tail;
        let is_plain = site.call.intrinsic().is_none() && verify::signature(&site.call.signature).is_ok();
        let mut values = Args::new();
        let ty = self.make_call(site, &mut values)?;
        self.name_result(name, ty, &values)?;
        self.usual_end(line, first)?;
        if !is_plain {
            self.screen_since(first);
        }
        Ok(Outcome::Read)
    }

    #[inline(always)]
    fn usual_site(&mut self, line: &mut Scan<'a>) -> Option<Site> {
        let conv = if line.eat("fastcc ") { CallConv::Fast } else { CallConv::C };
        self.start_signature(conv);
        let mut result = Type::VOID;
        if !line.eat("void ") {
            let stated = attributes(line)?;
            result = spaced_type(line)?;
            self.buffers.signature.results.push(Param { ty: result, ..stated });
        }
        let target = if !line.eat("@") {
            Target::Address(self.usual_operand(line, Type::PTR)?)
        } else {
            match self.usual_global(line)? {
                Global::Symbol(symbol) if self.reader.module.symbols[symbol].tls.is_some() => return None,
                Global::Symbol(symbol) => Target::Address(self.address_of(symbol)),
                Global::Intrinsic(index) => match self.reader.names.intrinsics[index].intrinsic {
                    Intrinsic::Debug(_) => return None,
                    _ => Target::Intrinsic(index),
                },
            }
        };
        line.expect("(")?;
        let mut operands = Args::new();
        while !line.eat(")") {
            if !operands.is_empty() {
                line.expect(", ")?;
            }
            let ty = spaced_type(line)?;
            let stated = attributes(line)?;
            operands.push(self.usual_operand(line, ty)?);
            self.buffers.signature.params.push(Param { ty, ..stated });
        }
        let mut flags = Attributes::empty();
        if line.eat(" #") {
            flags = self.reader.names.groups.get(&line.number()?.into())?.flags_alone()?;
        }
        if !is_past_call(*line) {
            return None;
        }
        let (call, address) = self.call_of(target, flags);
        address.into_iter().for_each(|address| operands.push(address));
        let promises = Promises::empty();
        Some(Site { call, operands, result: Ty::Plain(result), promises, element_types: Vec::new(), metadata: None })
    }
}
