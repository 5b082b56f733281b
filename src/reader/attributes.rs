//! Attributes and calling conventions. Each keyword is honoured, known to change nothing, or refused.

use std::sync::Arc;

use super::Reader;
use super::lexer::shown;
use super::protector::Protection;
use super::types::Ty;
use crate::ir::{Attributes, CallConv, Extension, Param, Passing, Type};
use crate::{Error, Result};

/// What is said of a function or a call, in place or in a group.
#[derive(Clone, Default)]
pub(super) struct FunctionAttributes {
    pub flags: Attributes,
    pub align_log2: Option<u8>,
    pub protection: Protection,
    pub buffer_size: Option<u64>,
    pub cpu: Option<Arc<str>>,
    pub features: Option<Arc<str>>,
    pub statepoint_id: Option<u64>,
    pub patch_bytes: Option<u32>,
    /// What a definition cannot be compiled with. It means nothing to a caller.
    pub refusal: Option<String>,
}

impl FunctionAttributes {
    pub fn merge(&mut self, other: &FunctionAttributes) {
        self.flags |= other.flags;
        self.align_log2 = self.align_log2.or(other.align_log2);
        self.protection = self.protection.max(other.protection);
        self.buffer_size = self.buffer_size.or(other.buffer_size);
        self.cpu = self.cpu.take().or_else(|| other.cpu.clone());
        self.features = self.features.take().or_else(|| other.features.clone());
        self.statepoint_id = self.statepoint_id.or(other.statepoint_id);
        self.patch_bytes = self.patch_bytes.or(other.patch_bytes);
        self.refusal = self.refusal.take().or_else(|| other.refusal.clone());
    }
}

/// The number of each `#N`, and where it stands.
pub(super) type Groups = smallvec::SmallVec<[(u64, usize); 1]>;

/// What is said of a parameter or a result.
#[derive(Clone, Copy)]
pub(super) struct ParamAttributes {
    /// All but its type.
    pub param: Param,
    pub element_type: Option<Ty>,
}

impl ParamAttributes {
    pub fn none() -> ParamAttributes {
        ParamAttributes { param: Param::new(Type::VOID), element_type: None }
    }
}

#[rustfmt::skip]
fn function_flag(word: &[u8]) -> Option<Attributes> {
    Some(match word {
        b"nounwind" => Attributes::NO_UNWIND,
        b"noreturn" => Attributes::NO_RETURN,
        b"returns_twice" => Attributes::RETURNS_TWICE,
        b"cold" => Attributes::COLD,
        b"readnone" => Attributes::NO_READ | Attributes::NO_WRITE,
        b"readonly" => Attributes::NO_WRITE,
        b"writeonly" => Attributes::NO_READ,
        b"willreturn" => Attributes::WILL_RETURN,
        b"noinline" | b"noduplicate" => Attributes::NO_INLINE,
        b"alwaysinline" => Attributes::ALWAYS_INLINE,
        b"inlinehint" => Attributes::INLINE_HINT,
        b"optnone" => Attributes::OPT_NONE,
        b"optsize" | b"minsize" => Attributes::OPT_SIZE,
        b"naked" => Attributes::NAKED,
        b"noredzone" => Attributes::NO_RED_ZONE,
        b"noimplicitfloat" => Attributes::NO_IMPLICIT_FLOAT,
        b"uwtable" => Attributes::UNWIND_TABLE,
        b"nobuiltin" => Attributes::NO_BUILTIN,
        b"nonlazybind" => Attributes::NON_LAZY_BIND,
        b"strictfp" => Attributes::STRICT_FP,
        b"allockind" | b"allocsize" | b"argmemonly" | b"builtin" | b"convergent" | b"coro_elide_safe"
        | b"coro_only_destroy_when_complete" | b"denormal_fpenv" | b"disable_sanitizer_instrumentation" | b"hot"
        | b"inaccessiblemem_or_argmemonly" | b"inaccessiblememonly" | b"jumptable" | b"mustprogress" | b"nocallback"
        | b"nocf_check" | b"nocreateundeforpoison" | b"nodivergencesource" | b"nofree" | b"nomerge" | b"nooutline"
        | b"noprofile" | b"norecurse" | b"nosanitize_bounds" | b"nosanitize_coverage" | b"nosync"
        | b"null_pointer_is_valid" | b"optdebug" | b"optforfuzzing" | b"skipprofile" | b"speculatable"
        | b"vscale_range" => Attributes::empty(),
        // Sanitizers have done their work by the time that a back end runs.
        _ if word.starts_with(b"sanitize_") => Attributes::empty(),
        _ => return None,
    })
}

/// The flags for the inside of `memory(...)`.
fn memory_flags(effects: &[u8]) -> Attributes {
    let mentions = |word: &[u8]| memchr::memmem::find(effects, word).is_some();
    let mut flags = Attributes::empty();
    flags.set(Attributes::NO_READ, !mentions(b"read"));
    flags.set(Attributes::NO_WRITE, !mentions(b"write"));
    flags
}

impl Reader<'_> {
    /// `attributes #N = { ... }`, after the keyword.
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.lex.expect(b'#')?;
        let number = self.lex.number()?;
        self.lex.expect(b'=')?;
        self.lex.expect(b'{')?;
        let mut attributes = FunctionAttributes::default();
        while !self.lex.eat(b'}') {
            if !self.function_attribute(&mut attributes)? {
                return Err(self.lex.expected("a known attribute"));
            }
        }
        self.groups.entry(number).or_default().merge(&attributes);
        Ok(())
    }

    pub(super) fn group(&self, (number, at): (u64, usize)) -> Result<&FunctionAttributes> {
        self.groups
            .get(&number)
            .ok_or_else(|| self.lex.invalid_at(at, format!("there is no attribute group `#{number}`")))
    }

    /// Reads the attributes after a parameter list.
    pub(super) fn function_attributes(&mut self, into: &mut FunctionAttributes, groups: &mut Groups) -> Result<()> {
        loop {
            if self.lex.peek() == b'#'
                && let Some((number, length)) = self.lex.digits(1)
            {
                groups.push((number, self.lex.at));
                self.lex.advance(length);
            } else if !matches!(self.lex.peek(), b'a'..=b'z' | b'"')
                || self.lex.at_label()
                || !self.function_attribute(into)?
            {
                return Ok(());
            }
        }
    }

    fn function_attribute(&mut self, into: &mut FunctionAttributes) -> Result<bool> {
        if self.lex.peek() == b'"' {
            return self.string_attribute(into).map(|()| true);
        }
        let start = self.lex;
        let word = self.lex.word();
        match word {
            b"memory" => into.flags |= memory_flags(self.lex.parenthesized()?),
            b"ssp" => into.protection = into.protection.max(Protection::Buffers),
            b"sspstrong" => into.protection = into.protection.max(Protection::Strong),
            b"sspreq" => into.protection = Protection::Always,
            b"align" | b"alignstack" => {
                self.lex.eat(b'=');
                match self.lex.alignment()? {
                    log2 if word == b"align" => into.align_log2 = Some(log2),
                    ..=4 => into.flags |= Attributes::REALIGN_STACK,
                    _ => into.refusal = Some("`alignstack` above 16".to_owned()),
                }
            }
            b"safestack"
            | b"shadowcallstack"
            | b"speculative_load_hardening"
            | b"fn_ret_thunk_extern"
            | b"presplitcoroutine"
            | b"hybrid_patchable" => into.refusal = Some(format!("the attribute `{}`", shown(word))),
            _ => {
                let Some(flags) = function_flag(word) else {
                    self.lex = start;
                    return Ok(false);
                };
                into.flags |= flags;
                if self.lex.peek() == b'(' {
                    self.lex.parenthesized()?;
                }
            }
        }
        Ok(true)
    }

    /// Keys that LLVM's code generator does not know belong to the front end, and change nothing.
    fn string_attribute(&mut self, into: &mut FunctionAttributes) -> Result<()> {
        let key = self.lex.string()?;
        let at = self.lex.at;
        let value = if self.lex.eat(b'=') { self.lex.string()? } else { String::new() };
        let not_a_number = |_| self.lex.invalid_at(at, format!("`{key}` takes a number"));
        match (key.as_str(), value.as_str()) {
            ("target-cpu", cpu) => into.cpu = Some(cpu.into()),
            ("target-features", features) => into.features = Some(features.into()),
            ("frame-pointer", "all" | "non-leaf" | "non-leaf-no-reserve" | "reserved") => {
                into.flags |= Attributes::FRAME_POINTER;
            }
            ("probe-stack", _) => into.flags |= Attributes::PROBE_STACK,
            ("stackrealign", _) => into.flags |= Attributes::REALIGN_STACK,
            ("no-jump-tables", "true") => into.flags |= Attributes::NO_JUMP_TABLES,
            ("disable-tail-calls", "true") => into.flags |= Attributes::NO_TAIL_CALLS,
            ("no-builtins", _) => into.flags |= Attributes::NO_BUILTIN,
            ("gc-leaf-function", _) => into.flags |= Attributes::GC_LEAF,
            ("deopt-lowering", "live-in") => into.flags |= Attributes::DEOPT_LIVE_IN,
            ("stack-protector-buffer-size", size) => into.buffer_size = Some(size.parse().map_err(not_a_number)?),
            ("statepoint-id", id) => into.statepoint_id = Some(id.parse().map_err(not_a_number)?),
            ("statepoint-num-patch-bytes", bytes) => into.patch_bytes = Some(bytes.parse().map_err(not_a_number)?),
            (_, "0" | "false" | "skip" | "xray-never") => {}
            (
                "split-stack"
                | "patchable-function"
                | "patchable-function-entry"
                | "patchable-function-prefix"
                | "fentry-call"
                | "instrument-function-entry-inlined"
                | "instrument-function-exit-inlined"
                | "function-instrument"
                | "xray-instruction-threshold"
                | "zero-call-used-regs"
                | "use-soft-float"
                | "no_caller_saved_registers"
                | "no_callee_saved_registers",
                _,
            ) => into.refusal = Some(format!("the attribute `\"{key}\"`")),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    pub(super) fn param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut found = ParamAttributes::none();
        if matches!(self.lex.peek(), b'a'..=b'z' | b'"') {
            self.some_param_attributes(&mut found)?;
        }
        Ok(found)
    }

    #[rustfmt::skip]
    fn some_param_attributes(&mut self, found: &mut ParamAttributes) -> Result<()> {
        let (mut by_value, mut align_log2) = (None, None);
        loop {
            let start = self.lex;
            match self.lex.word() {
                b"noundef" | b"nonnull" | b"nocapture" | b"readonly" | b"readnone" | b"writeonly" | b"returned" | b"immarg"
                | b"nofree" | b"writable" | b"dead_on_unwind" | b"allocalign" | b"allocptr" | b"inreg" | b"noext" => {}
                b"dereferenceable" | b"dereferenceable_or_null" | b"captures" | b"range" | b"initializes" | b"nofpclass"
                | b"dead_on_return" => if self.lex.peek() == b'(' { self.lex.parenthesized()?; },
                b"align" => align_log2 = Some(self.lex.alignment()?),
                b"zeroext" => found.param.extension = Extension::Zero,
                b"signext" => found.param.extension = Extension::Sign,
                b"noalias" => found.param.noalias = true,
                b"nest" => found.param.passing = Passing::Nest,
                b"sret" => found.param.passing = self.type_argument().map(|_| Passing::StructRet)?,
                b"byval" => by_value = Some(self.type_argument()?),
                b"byref" => drop(self.type_argument()?),
                b"elementtype" => found.element_type = Some(self.type_argument()?),
                word @ (b"inalloca" | b"preallocated" | b"swiftself" | b"swifterror" | b"swiftasync" | b"alignstack") => {
                    return Err(start.unsupported_at(start.at, &format!("the parameter attribute `{}`", shown(word))));
                }
                [] if self.lex.peek() == b'"' => self.string_attribute(&mut FunctionAttributes::default())?,
                _ => {
                    self.lex = start;
                    break;
                }
            }
        }
        found.param.align_log2 = align_log2.unwrap_or(0);
        if let Some(ty) = by_value {
            let layout = self.types.layout(ty)?;
            let size = i32::try_from(layout.size).map_err(|_| Error::limit("a `byval` argument must be smaller than 2 GiB"))?;
            let align_log2 = align_log2.unwrap_or(layout.align.trailing_zeros() as u8);
            found.param.passing = Passing::ByVal { size: size as u32, align_log2 };
            found.param.align_log2 = align_log2;
        }
        Ok(())
    }

    fn type_argument(&mut self) -> Result<Ty> {
        self.lex.expect(b'(')?;
        let ty = self.ty()?;
        self.lex.expect(b')')?;
        Ok(ty)
    }

    /// Appends a parameter for each scalar of the type. Only a plain value keeps its attributes.
    #[inline]
    pub(super) fn push_params(&mut self, ty: Ty, attributes: ParamAttributes, params: &mut Vec<Param>) -> Result<()> {
        match ty {
            Ty::VOID | Ty::Metadata => {}
            Ty::Plain(ty) => params.push(Param { ty, ..attributes.param }),
            _ => params.extend(self.types.flatten(ty)?.iter().map(|&(ty, _)| Param::new(ty))),
        }
        Ok(())
    }

    pub(super) fn calling_convention(&mut self) -> Result<CallConv> {
        let word = self.lex.peek_word();
        let conv = match word {
            b"fastcc" => CallConv::Fast,
            b"ccc" | b"x86_64_sysvcc" => CallConv::C,
            b"coldcc" => CallConv::Cold,
            b"tailcc" => CallConv::Tail,
            b"preserve_mostcc" => CallConv::PreserveMost,
            b"preserve_allcc" => CallConv::PreserveAll,
            b"win64cc" => CallConv::Win64,
            [.., b'c', b'c'] | [b'c', b'c', ..] => {
                return Err(self.lex.unsupported_at(self.lex.at, &format!("the calling convention `{}`", shown(word))));
            }
            _ => return Ok(CallConv::C),
        };
        self.lex.advance(word.len());
        Ok(conv)
    }
}
