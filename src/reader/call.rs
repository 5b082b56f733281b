//! `call`, `invoke` and `callbr`.

use std::sync::Arc;

use super::attributes::{FunctionAttributes, Groups, ParamAttributes};
use super::body::Body;
use super::lexer::shown;
use super::types::{Shape, Ty};
use super::{Global, GlobalName};
use crate::ir::Intrinsic::{self, Memcpy, MemcpyInline, Memmove, Memset, MemsetInline};
use crate::ir::{
    Args, Attributes, Block, Bundle, Call, CallConv, CallId, Callee, Edge, Extension, InlineAsm, Op, Ordering, Param,
    Passing, Promises, Setting, Signature, SymbolId, SymbolKind, Tail, Type, Value,
};
use crate::{Error, Result};

/// A call that has been read, but not yet made.
pub(super) struct Site {
    pub call: Call,
    pub operands: Args,
    pub result: Ty,
    pub promises: Promises,
    /// The `elementtype` of each argument that has one.
    pub element_types: Vec<(u32, Ty)>,
    /// Where the first `metadata` argument stands in the text.
    pub metadata: Option<usize>,
}

pub(super) enum Target {
    Intrinsic(usize),
    Asm(Arc<InlineAsm>),
    Address(Value),
}

impl Body<'_, '_> {
    pub fn call(&mut self, tail: Tail, values: &mut Args) -> Result<Ty> {
        let Some(mut site) = self.site()? else { return Ok(Ty::VOID) };
        site.call.tail = tail;
        self.make_call(site, values)
    }

    /// `notail call`. An intrinsic loses its marks on the way to a library call. So something that costs no instruction is put between it and the return.
    pub fn call_that_stays(&mut self, values: &mut Args) -> Result<Ty> {
        let Some(mut site) = self.site()? else { return Ok(Ty::VOID) };
        site.call.attributes |= Attributes::NO_TAIL_CALLS;
        let is_intrinsic = site.call.intrinsic().is_some();
        let is_bulk = matches!(site.call.intrinsic(), Some(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline));
        let result = self.make_call(site, values)?;
        if is_bulk {
            self.ir.op(Op::Fence { order: Ordering::SeqCst, single_thread: true }, Type::VOID, &[]);
        } else if is_intrinsic
            && let [value] = &mut values[..]
            && self.ir.ty(*value).bits() > 0
            && !self.ir.ty(*value).is_pointer()
        {
            *value = self.ir.op(Op::Opaque, self.ir.ty(*value), &[*value]);
        }
        Ok(result)
    }

    pub fn make_call(&mut self, mut site: Site, values: &mut Args) -> Result<Ty> {
        let result = site.result;
        if !self.resolve_intrinsic(&mut site, values)? {
            let call = self.ir.function.calls.push(site.call);
            let value = self.promised(Op::Call(call), Type::VOID, &site.operands, site.promises);
            self.results(call, value, values);
        }
        Ok(result)
    }

    fn results(&mut self, call: CallId, value: Value, into: &mut Args) {
        for index in 0..self.ir.function.calls[call].signature.results.len() {
            let ty = self.ir.function.calls[call].signature.results[index].ty;
            into.push(self.ir.op(Op::Result(index as u16), ty, &[value]));
        }
    }

    pub fn invoke(&mut self, values: &mut Args) -> Result<Ty> {
        let (site, normal) = self.site_and_successor()?;
        self.reader.lex.expect_word("unwind")?;
        let unwind = Edge::new(self.label()?, &[]);
        Ok(self.end_with_call(site, Op::Invoke, normal, vec![unwind], values))
    }

    pub fn asm_goto(&mut self, values: &mut Args) -> Result<Ty> {
        let (site, normal) = self.site_and_successor()?;
        let labels = self.label_list()?;
        self.has_asm_goto = true;
        Ok(self.end_with_call(site, Op::AsmGoto, normal, labels, values))
    }

    fn site_and_successor(&mut self) -> Result<(Site, Block)> {
        let site = self.site()?.ok_or_else(|| Error::invalid("a debug intrinsic cannot end a block"))?;
        self.reader.lex.expect_word("to")?;
        Ok((site, self.label()?))
    }

    /// The results get a block of their own, on the way to the normal successor.
    fn end_with_call(
        &mut self,
        site: Site,
        op: fn(CallId) -> Op,
        normal: Block,
        others: Vec<Edge>,
        values: &mut Args,
    ) -> Ty {
        let call = self.ir.function.calls.push(site.call);
        let after = self.ir.function.add_block();
        self.ir.terminate(op(call), &site.operands, std::iter::once(Edge::new(after, &[])).chain(others));
        let terminator = self.ir.function.terminator(self.ir.block);
        self.continue_in(after);
        self.results(call, terminator, values);
        self.ir.jump(normal, &[]);
        site.result
    }

    pub fn next_variadic_argument(&mut self) -> Result<Value> {
        let list = self.typed_scalar()?;
        self.reader.lex.expect(b',')?;
        let results = vec![Param::new(self.reader.plain_type()?)];
        let signature =
            self.reader.intern(&Signature { params: vec![Param::new(Type::PTR)], results, ..Signature::default() });
        let mut call = Call::new(Callee::intrinsic(Intrinsic::VaArg, ""), signature);
        call.attributes = Attributes::NO_UNWIND;
        Ok(self.ir.call(call, &[list])[0])
    }

    /// All of a call up to its bundles; `None` for a debug intrinsic.
    fn site(&mut self) -> Result<Option<Site>> {
        let promises = self.reader.promises()?;
        let conv = self.reader.calling_convention()?;
        let result_attributes = self.reader.param_attributes()?;
        if self.reader.lex.eat_word("addrspace") {
            self.reader.address_space()?;
        }
        let written = self.reader.ty()?;
        let mut target = self.target()?;
        if let Target::Intrinsic(index) = target
            && let Intrinsic::Debug(is_declaration) = self.reader.names.intrinsics[index].intrinsic
        {
            self.debug_operands(is_declaration)?;
            return self.call_attributes().map(|_| None);
        }

        self.start_signature(conv);
        let result = if let Some(&Shape::Function { result, .. }) = self.reader.caches.types.shape(written) {
            result
        } else {
            written
        };
        self.reader.push_results(result, result_attributes, &mut self.buffers.signature.results)?;
        let mut operands = Args::new();
        let mut element_types = Vec::new();
        let metadata = self.arguments(written, &mut operands, &mut element_types)?;
        let mut stated = self.call_attributes()?;
        if let Some(handler) = self.trap_handler(&target, &stated) {
            target = Target::Address(handler);
            stated.flags |= Attributes::NO_UNWIND | Attributes::GC_LEAF;
            self.buffers.signature.params.iter_mut().for_each(|check| check.extension = Extension::Zero);
        }

        let (mut call, address) = self.call_of(target, stated.flags);
        if stated.statepoint_id.is_some() || stated.patch_bytes.is_some() {
            let details = call.details.get_or_insert_default();
            details.statepoint_id = stated.statepoint_id;
            details.patch_bytes = stated.patch_bytes.unwrap_or(0);
        }
        for &(param, ty) in &element_types {
            if let Callee::Asm(_) = call.callee {
                let size = self.reader.caches.types.layout(ty).map_or(0, |layout| layout.size);
                call.details.get_or_insert_default().pointee_sizes.push((param, size));
            } else if let Some(wrapped) = self.signature_of(ty)? {
                call.details.get_or_insert_default().wrapped = Some(wrapped);
            }
        }
        if self.reader.lex.eat(b'[') {
            self.bundles(&mut call, &mut operands)?;
        }
        operands.extend(address);
        Ok(Some(Site { call, operands, result, promises, element_types, metadata }))
    }

    pub fn start_signature(&mut self, conv: CallConv) {
        let signature = &mut self.buffers.signature;
        signature.conv = conv;
        signature.fixed_params = None;
        signature.params.clear();
        signature.results.clear();
    }

    /// A call with the signature that has been read, and its last operand if that is the callee.
    pub fn call_of(&mut self, target: Target, stated: Attributes) -> (Call, Option<Value>) {
        let (callee, inherited, address) = match target {
            Target::Intrinsic(index) => {
                let declaration = &self.reader.names.intrinsics[index];
                (Callee::Intrinsic(declaration.intrinsic, declaration.name.clone()), declaration.attributes, None)
            }
            Target::Asm(asm) => (Callee::Asm(asm), Attributes::empty(), None),
            Target::Address(address) => match self.op(address) {
                Op::Symbol(symbol) => (Callee::Pointer, self.inherit(symbol), Some(address)),
                _ => (Callee::Pointer, Attributes::empty(), Some(address)),
            },
        };
        let call = Call::new(callee, self.reader.intern(&self.buffers.signature));
        (Call { attributes: stated | inherited, ..call }, address)
    }

    /// The function that `-ftrap-function` calls in place of a trap. A front end names it on every call.
    fn trap_handler(&mut self, target: &Target, stated: &FunctionAttributes) -> Option<Value> {
        let name = stated.settings.text(Setting::TrapFunction).filter(|name| !name.is_empty())?;
        let &Target::Intrinsic(index) = target else { return None };
        if !matches!(
            self.reader.names.intrinsics[index].intrinsic,
            Intrinsic::Trap | Intrinsic::Debugtrap | Intrinsic::Ubsantrap
        ) {
            return None;
        }
        Some(match self.reader.names.globals.get(&GlobalName::Text(name.as_bytes().to_vec().into())) {
            Some(&Global::Symbol(symbol)) => self.address_of(symbol),
            _ => self.ir.function.runtime(name),
        })
    }

    fn signature_of(&mut self, ty: Ty) -> Result<Option<Arc<Signature>>> {
        let Some(Shape::Function { result, params, variadic }) = self.reader.caches.types.shape(ty).cloned() else {
            return Ok(None);
        };
        let mut signature = Signature::default();
        self.reader.push_results(result, ParamAttributes::none(), &mut signature.results)?;
        params
            .into_iter()
            .try_for_each(|ty| self.reader.push_params(ty, ParamAttributes::none(), &mut signature.params))?;
        signature.fixed_params = variadic.then_some(signature.params.len() as u32);
        Ok(Some(self.reader.intern(&signature)))
    }

    fn target(&mut self) -> Result<Target> {
        let lex = &mut self.reader.lex;
        if lex.peek() == b'@' {
            return Ok(match self.reader.global()? {
                Global::Intrinsic(index) => Target::Intrinsic(index),
                Global::Symbol(symbol) => Target::Address(self.address_of(symbol)),
            });
        }
        if !lex.eat_word("asm") {
            return self.scalar(Type::PTR).map(Target::Address);
        }
        let [side_effects, align_stack, intel_syntax] =
            ["sideeffect", "alignstack", "inteldialect"].map(|word| lex.eat_word(word));
        if lex.peek_word() == b"unwind" {
            return Err(lex.unsupported_at(lex.at, "inline assembly that unwinds"));
        }
        let template = lex.string()?;
        lex.expect(b',')?;
        let constraints = lex.string()?;
        Ok(Target::Asm(Arc::new(InlineAsm { template, constraints, side_effects, align_stack, intel_syntax })))
    }

    /// Reads the arguments, and holds them against the function type if one is `written`. Gives the place of the first
    /// that is metadata.
    fn arguments(
        &mut self,
        written: Ty,
        operands: &mut Args,
        element_types: &mut Vec<(u32, Ty)>,
    ) -> Result<Option<usize>> {
        let declared = match self.reader.caches.types.shape(written) {
            Some(Shape::Function { params, variadic, .. }) => Some((params.clone(), *variadic)),
            _ => None,
        };
        let mut count = 0;
        let mut fixed = 0;
        let mut first = true;
        let mut metadata = None;
        self.reader.lex.expect(b'(')?;
        while self.reader.lex.more(&mut first, b')')? {
            let at = self.reader.lex.at;
            // A `musttail` call in a variadic function always passes the rest on, so this says nothing new.
            if self.reader.lex.eat_word("...") {
                self.reader.lex.expect(b')')?;
                break;
            }
            let ty = self.reader.ty()?;
            if ty == Ty::Metadata {
                metadata.get_or_insert(self.reader.lex.at);
                self.reader.lex.skip_item()?;
            } else {
                let mut attributes = self.reader.param_attributes()?;
                // Calls that differ in nothing else can then share a signature, and their code.
                attributes.param.dereferenceable = 0;
                element_types.extend(attributes.element_type.map(|ty| (operands.len() as u32, ty)));
                self.value(ty, operands)?;
                self.reader.push_params(ty, attributes, &mut self.buffers.signature.params)?;
            }
            match declared.as_ref().and_then(|(params, _)| params.get(count)) {
                Some(&expected) if expected != ty => return Err(self.reader.mismatch(at, "this", ty, expected)),
                Some(_) => fixed = operands.len() as u32,
                None => {}
            }
            count += 1;
        }
        match declared {
            Some((params, true)) if count >= params.len() => self.buffers.signature.fixed_params = Some(fixed),
            Some((params, _)) if count != params.len() => {
                return Err(Error::invalid(format!(
                    "this call passes {count} arguments for {} parameters",
                    params.len()
                )));
            }
            _ => {}
        }
        Ok(metadata)
    }

    fn call_attributes(&mut self) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        let mut groups = Groups::new();
        self.reader.function_attributes(&mut attributes, &mut groups)?;
        for group in groups {
            attributes.merge(self.reader.group(group)?);
        }
        Ok(attributes)
    }

    /// A direct call passes its arguments as the callee's declaration says, even if it does not repeat that.
    fn inherit(&mut self, callee: SymbolId) -> Attributes {
        let site = &mut self.buffers.signature;
        let SymbolKind::Function { signature, attributes, .. } = &self.reader.module.symbols[callee].kind else {
            return Attributes::empty();
        };
        let pairs =
            site.params.iter_mut().zip(&signature.params).chain(site.results.iter_mut().zip(&signature.results));
        for (passed, declared) in pairs.take_while(|(passed, declared)| passed.ty == declared.ty) {
            if passed.extension == Extension::None {
                passed.extension = declared.extension;
            }
            if passed.passing == Passing::Value {
                passed.passing = declared.passing;
            }
            passed.facts |= declared.facts;
        }
        if let ([given], [declared]) = (&mut site.results[..], &signature.results[..]) {
            given.noalias |= declared.noalias && given.ty == declared.ty;
        }
        *attributes
    }

    fn bundles(&mut self, call: &mut Call, operands: &mut Args) -> Result<()> {
        let mut first = true;
        while self.reader.lex.more(&mut first, b']')? {
            let at = self.reader.lex.at;
            let bundle = match self.reader.lex.quoted()? {
                b"deopt" => Some(Bundle::Deopt),
                b"gc-transition" => Some(Bundle::GcTransition),
                b"gc-live" => Some(Bundle::GcLive),
                _ if call.intrinsic() == Some(Intrinsic::Assume) => None,
                tag => return Err(self.reader.lex.unsupported_at(at, &format!("the operand bundle `{}`", shown(tag)))),
            };
            let before = operands.len();
            let mut first = true;
            self.reader.lex.expect(b'(')?;
            while self.reader.lex.more(&mut first, b')')? {
                self.typed_value(operands)?;
            }
            if let Some(bundle) = bundle {
                call.details.get_or_insert_default().bundles.push((bundle, (operands.len() - before) as u32));
                // The runtime looks at memory wherever it looks at a bundle.
                call.attributes -= Attributes::MEMORY;
            }
        }
        Ok(())
    }
}
